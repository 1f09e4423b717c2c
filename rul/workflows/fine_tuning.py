"""The options of a training that starts from the weights of an earlier run (`init=...`)."""

from collections.abc import Collection, Mapping
from typing import Any

from rul.core.errors import InputError
from rul.core.instantiation import TARGET_KEY
from rul.core.settings import load_default_config
from rul.predictors.base import BasePredictor
from rul.predictors.life.base import LifePredictor
from rul.workflows.catalog import find_default_config

_FEATURE_OPTIONS = ("sensors", "scaling", "pca", "denoise", "window", "context")  # these define a network's inputs
# Relative to the first training. From FD001 to ten engines of FD003, it did better than 0.2 or 1 on the other engines.
_LEARNING_RATE_FACTOR = 0.05


def build_fine_tuning_options(
    pretrained: BasePredictor,
    model_options: Mapping[str, Any],
    data_options: Mapping[str, Any],
    explicit_keys: Collection[str],
) -> dict[str, dict[str, Any]]:
    """Return the groups "model" and "data": the options of `pretrained`, overridden by those that the user set.

    Args:
        pretrained: The predictor to fine-tune.
        model_options: The `model.*` options of the new training.
        data_options: Its `data.*` options.
        explicit_keys: The dotted keys that the user set, even if to their defaults.

    Raises:
        InputError: If `pretrained` is not a life network, or the user changed its class or its inputs.
    """
    name = pretrained.metadata.name
    if not isinstance(pretrained, LifePredictor):
        raise InputError("init takes a remaining-life model: others could have been trained on their test data.")
    if not pretrained.supports_fine_tuning:
        raise InputError(f"init takes a network, such as history_rnn, and not {name}. Train that from scratch.")

    inherited = load_default_config(f"model/{pretrained.kind}") | pretrained.options.model_dump(mode="json")
    inherited |= {"name": name} | (pretrained.metadata.custom_model_spec or {})
    inherited["learning_rate"] = _LEARNING_RATE_FACTOR * pretrained.options.learning_rate
    if "model" in explicit_keys and model_options[TARGET_KEY] != inherited[TARGET_KEY]:
        raise InputError(f"init is a {name}, not a {model_options['name']}. Leave model=... out.")

    feature_options = {key: getattr(pretrained.data, key) for key in _FEATURE_OPTIONS}
    for key, value in feature_options.items():
        if f"data.{key}" in explicit_keys and data_options[key] != value:
            raise InputError(f"data.{key} cannot change in fine-tuning: it defines the inputs of the networks.")

    defaults = find_default_config("model", model_options)
    overrides = {
        key: value
        for key, value in model_options.items()
        if f"model.{key}" in explicit_keys or value != defaults.get(key)
    }
    return {"model": inherited | overrides, "data": {**data_options, **feature_options}}
