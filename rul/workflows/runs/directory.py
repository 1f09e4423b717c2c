"""The output directory of a command: which files may be replaced, and how results are committed."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rul.core.errors import InputError
from rul.core.io.manifest import (
    MUTABLE_FILE_PATTERNS,
    OUTPUT_NAMES_BY_COMMAND,
    RUN_CONFIG_NAME,
    OutputManifest,
    read_run_config,
)
from rul.core.io.output_directory import stage_outputs, validate_overwrite
from rul.workflows.runs.config import drop_incidental_keys, flatten_mapping, write_run_config

METRICS_FILE_NAME = "metrics.json"  # committed last, so that it marks a finished run


@dataclass(frozen=True)
class RunDirectory:
    """Where one run of a command writes its results. The caller holds `lock_directory(path)`.

    Attributes:
        path: The output directory.
        config: The resolved options, which include `command`. They are stored as run.yaml.
        reuses_finished: Whether an identical finished run counts as this run's result, as it does in a sweep.
    """

    path: Path
    config: dict[str, Any]
    reuses_finished: bool = False

    @property
    def command(self) -> str:
        return self.config["command"]

    def list_input_paths(self) -> list[Path]:
        """Return the existing files and directories that the options name."""
        values = [value for key, value in flatten_mapping(self.config).items() if key != "output"]
        paths = [os.path.expanduser(value) for value in values if isinstance(value, str)]  # noqa: PTH111
        return [Path(path) for path in paths if os.path.exists(path)]  # noqa: PTH110 (Path raises on arbitrary text)

    def list_output_names(self) -> list[str]:
        """Return the names of the command's results that the directory holds."""
        return [name for name in OUTPUT_NAMES_BY_COMMAND[self.command] if (self.path / name).exists()]

    def has_reusable_run(self, fingerprint: str) -> bool:
        """Return whether a finished run with the same options and input `fingerprint` can stand for this one."""
        return (
            self.reuses_finished
            and (self.path / METRICS_FILE_NAME).exists()
            and OutputManifest.from_directory(self.path).data == fingerprint
            and drop_incidental_keys(read_run_config(self.path)) == drop_incidental_keys(self.config)
        )

    def validate(self) -> None:
        """Raise InputError if the results would replace, or mix with, anything but earlier results of the command."""
        manifest = OutputManifest.from_directory(self.path)
        if manifest.command != self.command and manifest.list_managed_files(self.path):
            raise InputError(f"{self.path} holds the results of `rul {manifest.command}`. Choose another output=...")
        if self.command != "train" and (self.path / "model.pt").exists():
            raise InputError(f"{self.path} holds a trained model. Choose another output=...")
        names = [RUN_CONFIG_NAME, *OUTPUT_NAMES_BY_COMMAND[self.command]]
        validate_overwrite(self.path, names, self.list_input_paths())

    @contextmanager
    def stage_results(self, fingerprint: str | None = None, keep_existing: bool = False) -> Iterator[Path]:
        """Yield a staging directory, whose files and run.yaml are committed together if the block succeeds.

        Args:
            fingerprint: Identifies the input data. It is stored in the manifest.
            keep_existing: Whether the command's earlier files remain beside the new ones.
        """
        with self._stage(OutputManifest(self.command, {}, fingerprint), keep_existing) as staging_directory:
            yield staging_directory

    def stage_addition(self, name: str) -> AbstractContextManager[Path]:
        """Return a staging context that adds the file `name` to the existing run, and keeps its run.yaml."""
        validate_overwrite(self.path, [name], [])
        manifest = OutputManifest.from_directory(self.path)
        return stage_outputs(self.path, OutputManifest(manifest.command or self.command, {}, manifest.data), True)

    def register_training(self, fingerprint: str, keep_existing: bool) -> None:
        """Commit run.yaml and a manifest that covers Lightning's files, so that an interrupted run can be resumed."""
        manifest = OutputManifest(self.command, dict.fromkeys(MUTABLE_FILE_PATTERNS), fingerprint)
        with self._stage(manifest, keep_existing):
            pass

    @contextmanager
    def _stage(self, manifest: OutputManifest, keep_existing: bool) -> Iterator[Path]:
        with stage_outputs(self.path, manifest, keep_existing) as staging_directory:
            write_run_config(self.config, staging_directory / RUN_CONFIG_NAME)
            yield staging_directory
            self.validate()  # the directory may have changed during a long computation
