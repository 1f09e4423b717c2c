"""Evaluation of a trained model on its own or on other data. Behind `rul evaluate` and `Predictor.evaluate`."""

import math
from typing import Any

from rul.core.errors import InputError
from rul.core.instantiation import TARGET_KEY, validate_allowed_targets
from rul.core.settings import Settings
from rul.evaluation import evaluate_model
from rul.evaluation.policy import ReplacementPolicy
from rul.predictors.base import BasePredictor
from rul.predictors.life.base import LifePredictor
from rul.reports.evaluation import EvaluationReport
from rul.sources.table import PATH_OPTIONS
from rul.sources.table.options import OUTCOME_OPTIONS
from rul.workflows import catalog

# The DataModule options that affect scores. The others affect only training, and the model keeps their values.
_SCORING_OPTIONS_BY_TASK = {
    "life": ("cap", "unscored", "shown", "top"),
    "forecast": ("start", "stop", "failure_level"),
    "signal": (),
    "bearing_life": (),
}
# These describe the files of the training, and do not carry over to another table.
_FILE_SPECIFIC_OPTIONS = {*PATH_OPTIONS, "sheet"} - {"path"}


class EvaluationOptions(Settings):
    """The options of `rul evaluate`, as conf/evaluate.yaml describes them."""

    config_name = "evaluate"

    # With a `_target_`, another source; without, changes to the training's. A table's paths may be DataFrames.
    data: dict[str, Any] | None = None
    horizon: Any  # validated with the data options
    allow: str | list[str] | None
    policy: ReplacementPolicy | None = None
    inherits_path: bool = True  # whether a `data` with a `_target_` and no `path` takes the training's `path`


def evaluate_predictor(predictor: BasePredictor, options: EvaluationOptions) -> EvaluationReport:
    """Score `predictor` on the units of the data in `options` that it was not trained on.

    Raises:
        InputError: If an option has no effect for this kind of model, or the data is unusable.
    """
    task_options = {}
    if options.policy and options.policy.failure_cost:
        if predictor.task != "life":
            raise InputError("failure_cost replays a replacement policy, which needs a remaining-life model.")
        task_options["policy"] = options.policy
    horizon = options.horizon
    if horizon is not None and predictor.task == "signal":
        raise InputError("horizon does nothing here: a forecaster is scored at every step that it was trained for.")
    if horizon is None and isinstance(predictor, LifePredictor):
        horizon = predictor.data.horizon

    data_options = _resolve_data_options(predictor, options)
    dataset = catalog.build_source(data_options, predictor.task).load()
    data_options = catalog.apply_horizon(predictor.task, data_options, horizon)
    scoring_options = getattr(predictor.metadata, "data", None)  # a bearing's life model has no DataModule options
    if scoring_options is not None:
        scoring_options = scoring_options.from_mapping(scoring_options.model_dump() | data_options)
    return EvaluationReport(evaluate_model(predictor, dataset, scoring_options, **task_options))


def _resolve_data_options(predictor: BasePredictor, options: EvaluationOptions) -> dict[str, Any]:
    """Return the `data.*` options of the training, updated with `options.data`."""
    metadata = predictor.metadata
    overrides = options.data or {}
    stored = catalog.deserialize_source(metadata.source_options)
    if not options.inherits_path:
        stored.pop("path", None)
    if any(overrides.get(name) is not None for name in OUTCOME_OPTIONS):
        stored = {key: value for key, value in stored.items() if key not in OUTCOME_OPTIONS}

    if TARGET_KEY in overrides:
        catalog.validate_tasks(metadata.name, [predictor.task], overrides)
        changed = catalog.get_changed_data_options(overrides)
        data_options = dict(overrides)
        if stored.get(TARGET_KEY) == overrides[TARGET_KEY]:  # the column names carry over, so a new path is enough
            inherited_keys = stored.keys() - changed.keys() - _FILE_SPECIFIC_OPTIONS
            data_options |= {key: stored[key] for key in inherited_keys if overrides.get(key) is None}
    else:
        if TARGET_KEY in metadata.source_options:  # a user's source
            validate_allowed_targets([metadata.source_options[TARGET_KEY]], options.allow, "Its data")
        changed = catalog.get_changed_data_options({key: stored.get(key) for key in (TARGET_KEY, "name")} | overrides)
        data_options = stored | overrides

    changed = {key: value for key, value in changed.items() if value != stored.get(key)}
    consumer = "`rul evaluate`, which takes the model as it was trained"
    catalog.validate_options_used(changed, _SCORING_OPTIONS_BY_TASK[predictor.task], consumer)
    if isinstance(predictor, LifePredictor) and predictor.cap and "cap" in changed:
        requested_cap = predictor.data.from_mapping(data_options).cap or math.inf
        if requested_cap > predictor.cap:
            raise InputError(f"data.cap cannot be raised: this model was trained with data.cap={predictor.cap:g}.")

    if data_options.get(TARGET_KEY) == catalog.SOURCE_TARGETS["table"]:
        if metadata.table_schema.has_dates and not overrides.get("time_unit"):
            data_options["time_unit"] = metadata.table_schema.time_unit
        if isinstance(predictor, LifePredictor):
            data_options["keep"] = predictor.sensors  # the leakage checks must not drop an input of the model
    return data_options
