"""The life data analysis of a fleet, as tables and as the `life_data` entry of metrics.json."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import pandas as pd

from rul.core.errors import InputError
from rul.core.survival.life_data.bounds import Estimate
from rul.core.survival.life_data.fitting import LifeFit
from rul.predictors.life_data.analysis import Condition, PartAnalysis, list_bound_estimates
from rul.predictors.life_data.sample import LifeSample

POOLED_PART_KEY = "all"  # in metrics.json, where machines have only one part
WEIBAYES = "weibayes"
FLEXIBLE = "flexible"

Record = dict[str, Any]


class LifeDataAnalysis:
    """The analyses of the `samples` of all parts or causes. An estimate X has the 95% bounds X_lower and X_upper."""

    def __init__(self, samples: Mapping[str, LifeSample], time_unit: str) -> None:
        self.time_unit = time_unit
        self.analysis_by_part = {part: PartAnalysis(sample) for part, sample in samples.items()}

    @cached_property
    def estimable_parts(self) -> dict[str, PartAnalysis]:
        return {part: analysis for part, analysis in self.analysis_by_part.items() if not analysis.estimation_error}

    @cached_property
    def family_records(self) -> dict[str, list[Record]]:
        """For each part, the estimates of each family, beginning with the selected one."""
        return {part: _build_family_records(analysis) for part, analysis in self.estimable_parts.items()}

    @cached_property
    def level_records(self) -> dict[str, list[Record]]:
        """For each part of an accelerated test, the lives at the use condition and at each tested level."""
        parts = self.estimable_parts.items()
        return {part: _build_level_records(analysis, None) for part, analysis in parts if analysis.sample.relations}

    def build_family_table(self) -> pd.DataFrame:
        """Return `family_records` as a table."""
        return _build_table(self.family_records)

    def build_level_table(self, use_condition: Condition | None = None) -> pd.DataFrame:
        """Return the lives by the selected distribution at `use_condition` and at each tested stress level."""
        self.validate_use_condition(use_condition)
        parts = self.estimable_parts.items()
        return _build_table({part: _build_level_records(analysis, use_condition) for part, analysis in parts})

    def validate_use_condition(self, use_condition: Condition | None) -> None:
        """Raise InputError unless `use_condition` is None or has a number for each stress and nothing else."""
        if use_condition is None:
            return
        names = list(next(iter(self.analysis_by_part.values())).sample.relations)
        if not names:
            raise InputError(f"use={use_condition} requires a model that was trained with stress=...")
        has_stresses = isinstance(use_condition, Mapping) and set(use_condition) == set(names)
        if not has_stresses or not all(pd.api.types.is_number(value) for value in use_condition.values()):
            raise InputError(f"use={use_condition} must map each stress to a number: {', '.join(names)}.")

    def to_metrics(self) -> dict[str, Record]:
        """Return for each part its counts, the record of the selected family, and those of all families and levels."""
        metrics = {}
        for part, analysis in self.estimable_parts.items():
            records = [_drop_key(record, "selected") for record in self.family_records[part]]
            tests = {} if analysis.bound else analysis.selection.assessment.tests
            metrics[part or POOLED_PART_KEY] = {
                "units": analysis.lifetimes.unit_count,
                "failures": analysis.lifetimes.failure_count,
                "max_age": analysis.max_observed_age,
                **records[0],
                "condition": analysis.reference_stresses,
                "families": {record["family"]: _drop_key(record, "family") for record in records},
                "tests": {
                    name: {"p_value": test.p_value, "rejected": test.is_rejected} for name, test in tests.items()
                },
                "levels": self.level_records.get(part, []),
            }
        return metrics


def _build_family_records(analysis: PartAnalysis) -> list[Record]:
    if bound := analysis.bound:
        return [{"family": WEIBAYES, "selected": True, "shape": bound.shape, **_flatten(list_bound_estimates(bound))}]
    selection = analysis.selection

    def build_record(fit: LifeFit) -> Record:
        is_flexible = selection.is_flexible and fit is selection.selected
        estimates = {} if is_flexible else analysis.estimate_parameters(fit)
        estimates |= {f"{name}_{kind}": value for (name, kind), value in analysis.estimate_effects(fit).items()}
        return {
            "family": FLEXIBLE if is_flexible else fit.family,
            "selected": fit is selection.selected,
            "log_likelihood": fit.log_likelihood,
            "aicc": fit.aicc,
            **_flatten(estimates | analysis.estimate_lives(fit, analysis.reference_stresses)),
        }

    other_fits = [fit for fit in selection.families if fit is not selection.selected]
    return [build_record(fit) for fit in (selection.selected, *other_fits)]


def _build_level_records(analysis: PartAnalysis, use_condition: Condition | None) -> list[Record]:
    levels = analysis.list_levels(use_condition)
    records = []
    for level in levels:
        if analysis.bound:
            estimates = list_bound_estimates(analysis.bound)
            del estimates["scale"]
        else:
            estimates = analysis.estimate_lives(analysis.selection.selected, level.stresses)
        if level.stresses:
            conditions = (analysis.build_condition(stresses) for stresses in (level.stresses, levels[0].stresses))
            estimates["acceleration_factor"] = analysis.selection.selected.estimate_acceleration(*conditions)
        lifetimes = analysis.lifetimes[level.unit_mask]
        counts = {"units": lifetimes.unit_count, "failures": lifetimes.failure_count}
        records.append(level.stresses | counts | _flatten(estimates))
    return records


def _flatten(estimates: Mapping[str, Estimate]) -> dict[str, float]:
    return {
        f"{name}{suffix}": float(value)
        for name, estimate in estimates.items()
        for suffix, value in zip(("", "_lower", "_upper"), estimate, strict=True)
    }


def _drop_key(record: Record, key: str) -> Record:
    return {name: value for name, value in record.items() if name != key}


def _build_table(records_by_part: Mapping[str, list[Record]]) -> pd.DataFrame:
    return pd.DataFrame(
        [({"part": part} if part else {}) | record for part, records in records_by_part.items() for record in records]
    )
