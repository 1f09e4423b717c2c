"""Exclusive, transactional writes to an output directory.

A command holds the directory's lock and writes its results into a staging directory. Renaming that to the commit
directory commits the transaction. The files are then moved to their final paths; if that is interrupted, the next
holder of the lock completes it.
"""

import json
import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path

from filelock import FileLock, Timeout

from rul.core.errors import InputError
from rul.core.io.atomic import write_atomically
from rul.core.io.manifest import (
    MANIFEST_PATH,
    METADATA_DIRECTORY,
    OutputManifest,
    compute_file_digest,
    iter_existing_files,
)

STAGING_DIRECTORY = f"{METADATA_DIRECTORY}/draft"
COMMIT_DIRECTORY = f"{METADATA_DIRECTORY}/ready"
_MODEL_NAME = "model.pt"  # is replaced first and never deleted beforehand, so that a run always has a model
_METRICS_NAME = "metrics.json"  # is deleted first and moved last, because it marks a run as finished


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the write lock of `directory`, and recover any interrupted transaction in it.

    The operating system releases the lock if the process dies. A new directory that stays empty is removed.

    Raises:
        InputError: If another process holds the lock, or if the directory is not writable.
    """
    lock_path = directory / METADATA_DIRECTORY / "lock"
    removable_directories = [lock_path.parent] if directory.exists() else [lock_path.parent, directory]
    with ExitStack() as stack:
        try:
            lock_path.parent.mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(lock_path, timeout=0))
        except Timeout:
            raise InputError(
                f"Another command is writing to {directory}. Wait for it to finish, or choose another directory."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {directory}: {error.strerror}.") from None
        try:
            shutil.rmtree(directory / STAGING_DIRECTORY, ignore_errors=True)
            _apply_committed_files(directory)
            yield
        finally:
            lock_path.unlink(missing_ok=True)
            _remove_empty_directories(removable_directories)


def validate_overwrite(directory: Path, names: Sequence[str], input_paths: Iterable[Path]) -> None:
    """Check that the files `names` can be written in `directory` without destroying user data.

    Args:
        directory: The output directory.
        names: Relative paths. One that ends in "/" stands for all files below it.
        input_paths: The input files of the command.

    Raises:
        InputError: If such a file exists and is not in the manifest, was modified, or is an input.
    """
    manifest = OutputManifest.from_directory(directory)
    managed_files = manifest.list_managed_files(directory)
    input_files = [path for path in input_paths if path.is_file()]
    for name in iter_existing_files(directory, names):
        path = directory / name
        if name not in managed_files:
            if name in manifest.files:
                reason = "has changed since rul wrote it"
            else:
                reason = f"is not a result that the manifest {MANIFEST_PATH} lists"
            raise InputError(f"{path} {reason}, so it is not overwritten. Move it, or choose another output=...")
        if any(input_file.samefile(path) for input_file in input_files):
            raise InputError(f"{path} is this command's input, and would be overwritten. Choose another output=...")


@contextmanager
def stage_outputs(directory: Path, manifest: OutputManifest, keep_existing: bool) -> Iterator[Path]:
    """Yield a staging directory, whose files are moved to `directory` if the block succeeds.

    Args:
        directory: The output directory, which the caller has locked.
        manifest: The new manifest. The digests of the staged files are added to it.
        keep_existing: Whether to keep the files of the previous manifest. Otherwise they are deleted.
    """
    staging_directory = directory / STAGING_DIRECTORY
    staging_directory.mkdir()
    try:
        yield staging_directory
        digests: dict[str, str | None] = {}
        if keep_existing:
            for name in _list_managed_files(directory):
                if not name.endswith(".partial"):
                    digests[name] = compute_file_digest(directory / name)
        for name in _list_output_files(staging_directory):
            digests[name] = compute_file_digest(staging_directory / name)
        with write_atomically(staging_directory / MANIFEST_PATH) as temporary_path:
            temporary_path.write_text(json.dumps(asdict(replace(manifest, files=digests | manifest.files)), indent=2))
        staging_directory.rename(directory / COMMIT_DIRECTORY)
        _apply_committed_files(directory)
    finally:
        shutil.rmtree(staging_directory, ignore_errors=True)
        _apply_committed_files(directory)  # completes the moves after a KeyboardInterrupt


def delete_managed_files(directory: Path) -> None:
    """Delete the manifest of `directory` and the unmodified files that it lists."""
    _delete_files(directory, _list_managed_files(directory))
    (directory / MANIFEST_PATH).unlink()


def _apply_committed_files(directory: Path) -> None:
    """Move the files of a committed transaction to their final paths. This is idempotent."""
    commit_directory = directory / COMMIT_DIRECTORY
    if (commit_directory / MANIFEST_PATH).exists():
        retained_files = OutputManifest.from_directory(commit_directory).files
        new_files = _list_output_files(commit_directory)
        new_files.sort(key=lambda name: (name != _MODEL_NAME, name == _METRICS_NAME))
        # Deleting before moving ensures that the directory never mixes the results of two runs.
        obsolete_files = [
            name
            for name in sorted(_list_managed_files(directory), key=lambda name: name != _METRICS_NAME)
            if name not in retained_files or (name in new_files and name != _MODEL_NAME)
        ]
        _delete_files(directory, obsolete_files)
        for name in [*new_files, MANIFEST_PATH]:
            (directory / name).parent.mkdir(parents=True, exist_ok=True)
            (commit_directory / name).replace(directory / name)
    shutil.rmtree(commit_directory, ignore_errors=True)


def _list_managed_files(directory: Path) -> list[str]:
    return OutputManifest.from_directory(directory).list_managed_files(directory)


def _list_output_files(directory: Path) -> list[str]:
    names = [f"{path.name}/" for path in directory.iterdir() if path.name != METADATA_DIRECTORY]
    return list(iter_existing_files(directory, names))


def _delete_files(directory: Path, names: Sequence[str]) -> None:
    for name in names:
        (directory / name).unlink()
    _remove_empty_directories({(directory / name).parent for name in names} - {directory})


def _remove_empty_directories(directories: Iterable[Path]) -> None:
    for directory in directories:
        with suppress(OSError):  # not empty
            directory.rmdir()
