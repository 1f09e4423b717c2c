"""The estimates of a life data analysis, formatted for the terminal and the page."""

import pandas as pd

from rul.core.survival.life_data.bounds import Estimate
from rul.predictors.life_data.description import format_estimate, format_family, format_stresses
from rul.predictors.life_data.tables import LifeDataAnalysis, Record

LIFE_LABELS = {"b10": "B10", "median": "median life", "mean": "mean life"}
_CRITERION_LABELS = {"log_likelihood": "log likelihood", "aicc": "AICc"}
_DURATION_NAMES = ("scale", *LIFE_LABELS)


def read_estimate(record: Record, name: str) -> Estimate:
    """Return the entry `name` of `record` with its bounds. A stated value is its own bounds."""
    return Estimate(*(record.get(f"{name}{suffix}", record[name]) for suffix in ("", "_lower", "_upper")))


def build_life_data_tables(life_data: LifeDataAnalysis) -> list[pd.DataFrame]:
    """Return for each part its families side by side and, after an accelerated test, the lives by stress level."""
    tables = []
    for part in life_data.estimable_parts:
        tables.append(_format_family_table(life_data, part))
        if part in life_data.level_records:
            tables.append(_format_level_table(life_data, part))
    return tables


def _format_family_table(life_data: LifeDataAnalysis, part: str) -> pd.DataFrame:
    records = life_data.family_records[part]
    keys = dict.fromkeys(key for record in records for key in record)
    names = [name for name in keys if name == "shape" or f"{name}_lower" in keys]
    names.sort(key=lambda name: (list(LIFE_LABELS).index(name) if name in LIFE_LABELS else -1, name != "shape"))
    criteria = [name for name in _CRITERION_LABELS if name in keys]
    labels = [_format_row_label(name, life_data.time_unit) for name in names]
    columns = {"": [*labels, *(_CRITERION_LABELS[name] for name in criteria)]}
    analysis = life_data.estimable_parts[part]
    stresses = format_stresses(analysis.reference_stresses)

    def format_entry(record: Record, name: str) -> str:
        is_extrapolated = name in LIFE_LABELS and record[name] > analysis.max_observed_age
        return format_estimate(read_estimate(record, name)) + " *" * is_extrapolated

    for record in records:
        title = format_family(record["family"])
        if record["selected"]:
            title = ", ".join(filter(None, [part, f"{title} (selected)", stresses and f"at {stresses}"]))
        estimates = [format_entry(record, name) if name in record else "" for name in names]
        columns[title] = [*estimates, *(f"{record[name]:,.1f}" for name in criteria)]
    table = pd.DataFrame(columns)
    if table.map(lambda text: text.endswith(" *")).any(axis=None):
        table.loc[len(table)] = ["* extrapolated", *[""] * len(records)]
    return table


def _format_level_table(life_data: LifeDataAnalysis, part: str) -> pd.DataFrame:
    stress_names = life_data.estimable_parts[part].sample.relations
    rows = []
    for record in life_data.level_records[part]:
        row = {
            "": f"{part} {format_stresses({name: record[name] for name in stress_names})}".lstrip(),
            "failed": f"{record['failures']:,} of {record['units']:,}" if record["units"] else "use condition",
        }
        for name in (*LIFE_LABELS, "acceleration_factor"):
            row[_format_row_label(name, life_data.time_unit)] = format_estimate(read_estimate(record, name))
        rows.append(row)
    return pd.DataFrame(rows)


def _format_row_label(name: str, time_unit: str) -> str:
    label = LIFE_LABELS.get(name, name.replace("_", " "))
    if name.endswith("_activation_energy"):
        return f"{label}, eV"
    return f"{label}, {time_unit}" if name in _DURATION_NAMES else label
