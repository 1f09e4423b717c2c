"""Versioning of Lightning checkpoints, which hold the same metadata and weights as a model file."""

from typing import Any

from rul.core.errors import InputError
from rul.predictors.serialization.migration import FORMAT_VERSION, migrate_content

FORMAT_KEY = "rul_format"
_UNVERSIONED_FORMAT = 2  # checkpoints of this format have no FORMAT_KEY
_METADATA_KEY = "_extra_state"  # where torch puts the result of `get_extra_state`
_WEIGHT_PREFIX = "predictor."


def migrate_checkpoint(checkpoint: dict[str, Any], kind: str, options: dict[str, Any]) -> None:
    """Convert the state dict of `checkpoint` to the current format, in place.

    Args:
        checkpoint: The content of a .ckpt file.
        kind: The `kind` of the model's predictor.
        options: The model's options, as plain values.

    Raises:
        InputError: If a later release wrote the checkpoint.
    """
    version = checkpoint.get(FORMAT_KEY, _UNVERSIONED_FORMAT)
    if version > FORMAT_VERSION:
        raise InputError(
            f"The checkpoint has format {version}, and this rul reads up to {FORMAT_VERSION}. Upgrade rul."
        )
    state = checkpoint["state_dict"]
    metadata = state.get(_METADATA_KEY)
    if version == FORMAT_VERSION or metadata is None:
        return
    weights = {
        key.removeprefix(_WEIGHT_PREFIX): state.pop(key) for key in list(state) if key.startswith(_WEIGHT_PREFIX)
    }
    metadata_key = "record" if version == _UNVERSIONED_FORMAT else "metadata"
    content = migrate_content(
        {"format": version, "kind": kind, "options": options, metadata_key: metadata, "weights": weights}
    )
    state[_METADATA_KEY] = content["metadata"]
    state.update({_WEIGHT_PREFIX + key: weight for key, weight in content["weights"].items()})
    checkpoint[FORMAT_KEY] = FORMAT_VERSION
