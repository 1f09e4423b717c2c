"""The stress columns of an accelerated life test."""

import re
from collections.abc import Mapping

import numpy as np
from scipy.constants import zero_Celsius

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.formatting import format_names
from rul.sources.table.covariates.stress_levels import infer_stress_relation
from rul.sources.table.episodes.fleet_builder import FleetBuilder
from rul.sources.table.options import StressRelation
from rul.sources.table.parsing.names import split_words
from rul.sources.table.sorted_rows import SortedRows

_LOWER_BOUND_BY_RELATION = {
    "arrhenius": (-zero_Celsius, f"a temperature above {-zero_Celsius} °C"),
    "power": (0.0, "a positive number"),
}
_OTHER_TEMPERATURE_SCALE_PATTERN = r"\b(kelvins?|fahrenheit|deg ?[fk])\b|\btemp\w* [fk]$"


def validate_stresses(builder: FleetBuilder, sorted_rows: SortedRows, stress: Mapping[str, StressRelation]) -> None:
    """Raise InputError unless each column of `stress` is in its relation's domain, fixed per unit, and varies."""
    table = sorted_rows.table
    fleet = builder.fleet
    table_rows = sorted_rows.source_rows[builder.source_rows]
    for column, relation in stress.items():
        option = f"data.stress={{{column}: {relation}}}"
        if relation == "arrhenius" and re.search(_OTHER_TEMPERATURE_SCALE_PATTERN, " ".join(split_words(column))):
            raise InputError(f'{option} takes degrees Celsius, and the name "{column}" has another scale. Convert it.')
        lower_bound, requirement = _LOWER_BOUND_BY_RELATION[relation]
        values = table.numbers[column].values[table_rows]
        unit_values = values[fleet.first_row]
        is_invalid = (values <= lower_bound) | np.isnan(unit_values)[fleet.unit_index]
        if is_invalid.any():
            raise table.build_error(column, table_rows[is_invalid.argmax()], f", where {option} needs {requirement}.")
        has_changed = np.abs(values - unit_values[fleet.unit_index]) > 0
        if has_changed.any():
            problem = f", unlike the unit's first row. {option} needs one constant stress for each unit."
            raise table.build_error(column, table_rows[has_changed.argmax()], problem)
        if np.ptp(unit_values) == 0:
            raise InputError(f'{option} needs at least two levels, and "{column}" is {values[0]:g} for every unit.')


def validate_use_condition(use: Mapping[str, float], stress: Mapping[str, StressRelation]) -> None:
    """Raise InputError unless `use` is empty, or has a valid value for each column of `stress` and for no other."""
    if use and use.keys() != stress.keys():
        expected_names = format_names(stress) or "which names none"
        raise InputError(f"data.use names {format_names(use)}. It needs the columns of data.stress: {expected_names}.")
    for column, value in use.items():
        lower_bound, requirement = _LOWER_BOUND_BY_RELATION[stress[column]]
        if value <= lower_bound:
            raise InputError(f"data.use={{{column}: {value:g}}} is not {requirement}.")


def report_possible_stresses(fleet: Fleet) -> list[str]:
    """Return a note if static covariates of `fleet` have the name and the few levels of a test's stress."""
    numeric_columns = [
        name for name in fleet.static_covariates if name not in fleet.category_levels and "=" not in name
    ]
    relations = [
        f"{name}: {relation}"
        for name in numeric_columns
        if (relation := infer_stress_relation(name, fleet.get_static_covariate(name), fleet))
    ]
    if not relations:
        return []
    option = f"data.stress={{{', '.join(relations)}}}"
    return [f'If this is an accelerated test, give "{option}" to extrapolate beyond its levels.']
