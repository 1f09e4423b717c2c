"""Fitting of a parametric life distribution, which needs neither gradients nor held-out units."""

from dataclasses import replace
from typing import Any

from rul.core.fleet import Dataset, Fleet
from rul.core.formatting import format_names
from rul.core.survival.life_data.fitting import NotEstimableError
from rul.datamodules.fleet import FleetDataModule
from rul.evaluation.metrics.scores import METRICS
from rul.models.base.life import build_life_metadata
from rul.predictors.life_data.analysis import PartAnalysis
from rul.predictors.life_data.covariates import Covariate, list_attribute_covariates
from rul.predictors.life_data.description import decide_distribution_verdict
from rul.predictors.life_data.sample import FamilyOption, LifeSample, split_by_part
from rul.predictors.life_data.selection import select_covariates
from rul.predictors.life_data.tables import LifeDataAnalysis
from rul.predictors.validation.training_domain import TrainingDomain

# A life distribution has no validation units, so each of these metrics is unknown.
VALIDATION_METRICS = dict.fromkeys([*METRICS, "rmse_below_cap", "coverage_below_cap"], float("nan")) | {"count": 0}
_MAX_ACCELERATION = 1e5  # between a test and its use condition; a life that implies more is reported as unknown


def needs_distribution(dataset: Dataset) -> bool:
    """Return whether `dataset` has nothing but ages, or states assumptions that only a life distribution can use."""
    schema = dataset.table_schema
    return not dataset.fleet.columns or bool(schema.get("stress")) or schema.get("shape") is not None


def build_distribution_metadata(
    data: FleetDataModule, family: FamilyOption, uses_attributes: bool = True
) -> dict[str, Any]:
    """Fit the units of `data`, and return the fields of `DistributionMetadata`.

    Args:
        data: The training data. No test units are withheld unless its options ask for them.
        family: The distribution family, or "auto" to select it.
        uses_attributes: Whether static covariates other than the stresses are candidates.

    Raises:
        NotEstimableError: If the lifetimes do not determine a distribution.
    """
    data.select_training_units(withholds_test=data.is_test_requested)
    fleet = data.training_fleet
    schema = data.dataset.table_schema
    stresses = list(schema.get("stress", {}))
    attributes = [name for name in fleet.static_covariates if name not in stresses and uses_attributes]
    samples = {
        part: _build_sample(part_fleet, schema, family, attributes) for part, part_fleet in split_by_part(fleet).items()
    }
    life_data = LifeDataAnalysis(samples, fleet.time_unit)
    _validate_estimability(life_data)
    analyses = life_data.estimable_parts
    bounds = {part: analysis.bound for part, analysis in analyses.items() if analysis.bound}

    used_columns = {covariate.column for sample in samples.values() for covariate in sample.covariates}
    input_columns = {*used_columns, schema.get("signal")}  # the signal shows which units are past their limit
    model_fleet = fleet.select_columns([name for name in fleet.columns if name in input_columns])
    metadata = build_life_metadata(data, model_fleet, TrainingDomain.fit(model_fleet))
    max_acceleration = _MAX_ACCELERATION if stresses else 1.0
    return metadata | {
        "follow_up": replace(metadata["follow_up"], max_acceleration=max_acceleration, gives_bounds_only=bool(bounds)),
        "life_samples": samples,
        "distributions": {
            part: analysis.selection.selected.distribution for part, analysis in analyses.items() if part not in bounds
        },
        "bounds": bounds,
        "has_test_split": data.test_fleet is not None or bool(data.options.backtest),
        "training_notes": _list_training_notes(fleet, used_columns, life_data),
        "verdict": decide_distribution_verdict(life_data),
    }


def _build_sample(fleet: Fleet, schema: dict[str, Any], family: FamilyOption, attributes: list[str]) -> LifeSample:
    relations = schema.get("stress", {})
    candidates = list_attribute_covariates(fleet, attributes)
    sample = replace(
        LifeSample.from_fleet(fleet, [*(Covariate(name, name) for name in relations), *candidates]),
        relations=relations,
        use_condition=schema.get("use", {}),
        family=family,
        shape=schema.get("shape"),
    )
    if PartAnalysis(sample).bound:
        return sample.select_covariates([])
    return select_covariates(sample, [covariate.name for covariate in candidates])


def _validate_estimability(life_data: LifeDataAnalysis) -> None:
    """A rare cause of failure may go without a fit, unless the fit has to respect a stress or a shape."""
    for part, analysis in life_data.analysis_by_part.items():
        sample = analysis.sample
        is_optional = life_data.estimable_parts and not sample.relations and sample.shape is None
        if (error := analysis.estimation_error) and not is_optional:
            message = f'"{part}": {error}' if part else str(error)
            if sample.shape is None and not sample.relations:
                message += " If the Weibull shape is known, give it as data.shape, which also works without failures."
            raise NotEstimableError(message)


def _list_training_notes(fleet: Fleet, used_columns: set[str], life_data: LifeDataAnalysis) -> list[str]:
    notes = []
    if unused_attributes := [name for name in fleet.static_covariates if name not in used_columns]:
        notes.append(f"Attributes without an established effect on life, not used: {format_names(unused_attributes)}.")
    if fleet.sensors:
        notes.append(
            f"Sensors that a life distribution does not use: {format_names(fleet.sensors)}. To predict from them "
            "within the tested conditions, train model=auto without data.stress and data.shape."
        )
    if rare_parts := [part for part in life_data.analysis_by_part if part not in life_data.estimable_parts]:
        notes.append(
            f"The failures of {format_names(rare_parts)} determine no maximum-likelihood fit. They are predicted by "
            "a Weibull distribution with a prior on its shape."
        )
    return notes
