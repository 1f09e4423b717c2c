"""The manifest of an output directory: the list of the files that rul wrote there and may therefore replace."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

import yaml

METADATA_DIRECTORY = ".rul"  # relative to the output directory
MANIFEST_PATH = f"{METADATA_DIRECTORY}/files.json"
RUN_CONFIG_NAME = "run.yaml"
OUTPUT_NAMES_BY_COMMAND = {  # a name that ends in "/" is a directory
    "train": (
        "model.pt",
        "metrics.json",
        "predictions.csv",
        "report.html",
        "tensorboard/",
        "csv_logs/",
        "checkpoints/",
    ),
    "evaluate": ("metrics.json", "predictions.csv", "report.html"),
    "compare": ("comparison.csv", "comparison.png", "matrix.csv", "report.html"),
    "predict": ("predictions.csv", "spares.csv", "report.html"),
    "export": ("model.onnx",),
    "diagnose": ("summary.json", "report.html"),
    "monitor": ("health.csv", "machines.csv", "summary.json", "report.html", "machines/"),
    "index": ("index.csv", "metrics.json"),
}
# Lightning modifies these files throughout training, so the manifest lists them without a digest.
MUTABLE_FILE_PATTERNS = (
    "checkpoints/last.ckpt",
    "checkpoints/.*.partial",
    "tensorboard/events.out.*",
    "tensorboard/hparams.yaml",
    "checkpoints/callbacks/*",
    "csv_logs/metrics.csv",
    "csv_logs/hparams.yaml",
)
# The files of a sweep that are written outside a transaction, and so are in no manifest; and a text in each.
_SWEEP_FILE_SIGNATURES = {
    "error.txt": b"Traceback (most recent call last)",
    "multirun.yaml": b"\n  sweeper:\n",
    "optimization_results.yaml": b"best_params:",
}


@dataclass(frozen=True)
class OutputManifest:
    """The content of .rul/files.json, whose keys are these field names.

    Attributes:
        command: The command that wrote the directory, or None if the directory has no manifest.
        files: The SHA-256 digest of each file by relative path. A key with the value None is a glob pattern.
        data: The fingerprint of the input data.
    """

    command: str | None = None
    files: dict[str, str | None] = field(default_factory=dict)
    data: str | None = None

    @classmethod
    def from_directory(cls, directory: Path) -> Self:
        """Read the manifest of `directory`. If it is missing or corrupt, the result lists no file."""
        try:
            return cls(**json.loads((directory / MANIFEST_PATH).read_bytes()))
        except (FileNotFoundError, NotADirectoryError, ValueError, TypeError):
            return cls()

    def list_managed_files(self, directory: Path) -> list[str]:
        """Return the relative paths of the listed files that exist in `directory` and are unmodified."""
        top_level_names = {"".join(name.partition("/")[:2]) for name in self.files}
        return [
            name for name in iter_existing_files(directory, top_level_names) if self._is_managed(name, directory / name)
        ]

    def _is_managed(self, name: str, path: Path) -> bool:
        if path.is_symlink() or not path.is_file():
            return False
        if any(digest is None and fnmatchcase(name, pattern) for pattern, digest in self.files.items()):
            return True
        return name in self.files and self.files[name] == compute_file_digest(path)


def iter_existing_files(directory: Path, names: Iterable[str]) -> Iterator[str]:
    """Yield the relative path of each entry of `names` that exists in `directory`.

    An entry that ends in "/" is searched recursively. Symbolic links are yielded and not followed.
    """
    is_recursive_by_name = {name.rstrip("/"): name.endswith("/") for name in names}
    for path in sorted(path for path in directory.glob("*") if path.name in is_recursive_by_name):
        if is_recursive_by_name[path.name] and path.is_dir() and not path.is_symlink():
            files = (file for file in sorted(path.rglob("*")) if file.is_symlink() or not file.is_dir())
            yield from (file.relative_to(directory).as_posix() for file in files)
        else:
            yield path.name


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 digest of the file `path` in hexadecimal."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_foreign_file(path: Path) -> bool:
    """Return whether `path`, which has the name of a sweep's file, exists and was not written by a sweep.

    An empty file, as a full disk leaves it, is not foreign.
    """
    if path.is_symlink() or path.is_dir():
        return True
    return path.exists() and path.stat().st_size > 0 and _SWEEP_FILE_SIGNATURES[path.name] not in path.read_bytes()


def read_run_config(directory: Path) -> dict[str, Any]:
    """Return the options in the run.yaml of `directory`, or {} if it has no run.yaml that rul wrote."""
    try:
        config = yaml.safe_load((directory / RUN_CONFIG_NAME).read_text(encoding="utf-8"))
    except (FileNotFoundError, NotADirectoryError, IsADirectoryError, yaml.YAMLError, UnicodeDecodeError):
        return {}
    if isinstance(config, dict) and "output" in config and str(config.get("command")) in OUTPUT_NAMES_BY_COMMAND:
        return config
    return {}
