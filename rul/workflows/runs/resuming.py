"""The training run that an output directory already holds, and whether it can be resumed or reused."""

from rul.core.errors import InputError
from rul.core.io.manifest import OutputManifest, read_run_config
from rul.core.settings import load_default_config
from rul.training.options import CHECKPOINT_PATH
from rul.workflows.catalog import find_default_config
from rul.workflows.runs.config import drop_incidental_keys, flatten_mapping
from rul.workflows.runs.directory import METRICS_FILE_NAME, RunDirectory

_ADVICE = "Choose another output=..., or replace it with overwrite=true."
_DEFAULT_CHOICE_BY_GROUP = {
    "trainer": "default",
    "optimizer": "adamw",
    "scheduler": "one_cycle",
    "logger": "tensorboard",
}


class ExistingRun:
    """The state of a training's output directory before the training starts.

    Attributes:
        is_finished: Whether it holds the results of a training.
        is_started: Whether it holds those, a model file or a checkpoint.
    """

    def __init__(self, directory: RunDirectory) -> None:
        self._directory = directory
        self._manifest = OutputManifest.from_directory(directory.path)
        is_training = self._manifest.command == "train"
        has_metrics = METRICS_FILE_NAME in self._manifest.files and (directory.path / METRICS_FILE_NAME).exists()
        has_weights = any((directory.path / name).exists() for name in ("model.pt", CHECKPOINT_PATH))
        self.is_finished = is_training and has_metrics
        self.is_started = is_training and (has_metrics or has_weights)

    def validate_options(self) -> None:
        """Raise InputError if the run has other options, or is finished and may not be reused."""
        path = self._directory.path
        if self.is_finished and not self._directory.reuses_finished:
            raise InputError(f"{path} holds a finished run. {_ADVICE}")
        if self.is_started and (changed_keys := self._list_changed_keys()):
            raise InputError(f"{path} holds a run with another {changed_keys[0]}. {_ADVICE}")

    def validate_data(self, fingerprint: str) -> None:
        """Raise InputError if the run was started on data with another `fingerprint`."""
        if self.is_started and self._manifest.data != fingerprint:
            raise InputError(f"The data has changed since the run in {self._directory.path} began. {_ADVICE}")

    def _list_changed_keys(self) -> list[str]:
        """Compare the stored options with the requested ones. An option newer than the run had its default."""
        config = self._directory.config
        defaults = {group: find_default_config(group, config[group]) for group in ("model", "data")}
        defaults |= load_default_config("train")
        defaults |= {group: load_default_config(f"{group}/{name}") for group, name in _DEFAULT_CHOICE_BY_GROUP.items()}
        requested = drop_incidental_keys(config)
        stored = {key: value for key, value in flatten_mapping(defaults).items() if key in requested}
        stored |= drop_incidental_keys(read_run_config(self._directory.path))
        return sorted(key for key in stored.keys() | requested.keys() if stored.get(key) != requested.get(key))
