"""Migration of forecasters and of the bearing life model from format 2 to format 3.

Format 2 had separate kinds for the forecasters of a table's signal ("signal_hinn"), stored the calibration under other
keys for each of the two tasks, and had no `TrainingDomain`.
"""

import re
from typing import Any

_FORECASTER_KINDS = ("hinn", "lstm", "cnn", "svm", "persistence", "drift")
_FLOW_LAYER = r"^(members\.\d+\.network\.flow\.layers\.\d+)"
_CONDITIONER = rf"{_FLOW_LAYER}\.(first|second)"
# Applied in order. The patterns are anchored, so that they leave the keys of a user's own network alone.
_WEIGHT_KEY_SUBSTITUTIONS = (
    (r"^members\.(\d+)\.spreads\.", r"calibrators.\1."),
    (r"^spreads\.", "calibrators.0."),
    (r"^(members\.\d+)\.networks\.model\.", r"\1.network."),
    (r"^(members\.\d+\.network)\.state\.lstm\.", r"\1.encoder.lstm."),
    (rf"{_FLOW_LAYER}\.entries$", r"\1.raw_matrix"),
    (rf"{_FLOW_LAYER}\.order$", r"\1.permutation"),
    (rf"{_CONDITIONER}\.given\.", r"\1.\2_conditioner.input_layer."),
    (rf"{_CONDITIONER}\.context\.", r"\1.\2_conditioner.context_layer."),
    (rf"{_CONDITIONER}\.out\.", r"\1.\2_conditioner.output_layer."),
)


def migrate_forecast_content(content: dict[str, Any]) -> dict[str, Any]:
    """Restructure the `content` of a model file whose keys are already renamed. Other kinds are returned unchanged."""
    kind = content["kind"].removeprefix("signal_")
    if kind == "wear":
        return content | {"metadata": _migrate_bearing_metadata(content["metadata"])}
    if kind not in _FORECASTER_KINDS:
        return content
    metadata = content["metadata"]
    return content | {
        "kind": kind,
        "metadata": _migrate_signal_metadata(metadata) if "scaler" in metadata else _migrate_bearing_metadata(metadata),
        "weights": {_migrate_weight_key(key): weight for key, weight in content["weights"].items()},
    }


def _migrate_weight_key(key: str) -> str:
    for pattern, replacement in _WEIGHT_KEY_SUBSTITUTIONS:
        key = re.sub(pattern, replacement, key)
    return key


def _migrate_bearing_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    metadata = dict(metadata)
    value_ranges = {quantity: {"low": low, "high": high} for quantity, (low, high) in metadata.pop("scope").items()}
    max_age = value_ranges.pop("age")["high"]
    return metadata | {"training_domain": {"max_age": max_age, "value_ranges": value_ranges}}


def _migrate_signal_metadata(metadata: dict[str, Any]) -> dict[str, Any]:
    metadata = dict(metadata)
    scaler = dict(metadata["scaler"])
    training_domain = {
        "max_age": metadata.pop("max_age"),
        "plausible_range": [[bound] for bound in metadata.pop("plausible_range")],
        "value_ranges": {
            "level": {"low": scaler["min_value"], "high": scaler["max_value"]},
            "change rate": {"low": 0.0, "high": scaler.pop("max_change_rate")},
        },
    }
    return metadata | {"scaler": scaler, "training_domain": training_domain}
