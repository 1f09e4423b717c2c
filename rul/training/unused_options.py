"""Rejecting options that a model accepts, but that have no effect with its other options or its data."""

from collections.abc import Collection

from rul.core.errors import InputError
from rul.datamodules.base import DataModule
from rul.models import Model


def reject_unused_options(model: Model, data: DataModule, explicit_data_options: Collection[str]) -> None:
    """Raise InputError if an option that `model.iter_unused_options` names differs from its default.

    Of the options of `data`, only the `explicit_data_options` count: a source's config may change the others.
    """
    changed_keys = {f"data.{name}" for name in data.options.list_non_default_options() if name in explicit_data_options}
    changed_keys |= {f"model.{name}" for name in model.options.list_non_default_options()}
    for keys, reason in model.iter_unused_options(data.options, data.dataset):
        for key in keys:
            if key in changed_keys:
                raise InputError(f"{key} does nothing {reason}. Leave it out.")
