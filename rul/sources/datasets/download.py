"""Download, verification and extraction of public data sets into the data directory."""

import hashlib
import os
import shutil
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from types import ModuleType

from filelock import FileLock
from platformdirs import user_cache_path

from rul.core.errors import InputError

_ARCHIVE_SUFFIXES = {".zip", ".7z", ".rar"}
_SIGNATURE_BY_SUFFIX = {".zip": b"PK", ".mat": b"MATLAB"}  # verifies a file that has no checksum
_BLOCK_BYTES = 2**20

_Members = Iterator[tuple[PurePosixPath, Iterator[bytes]]]  # the path and the content of each file in an archive


def get_data_directory() -> Path:
    """Return $RUL_DATA_DIR, or else the user's cache directory."""
    return Path(os.environ.get("RUL_DATA_DIR") or user_cache_path("rul")).expanduser()


@dataclass(frozen=True)
class Download:
    """A published file, and how to install it in the data directory.

    Attributes:
        directory_name: The subdirectory of the data directory that receives the content.
        file_name: The name under which a user without a network can put the file in the data directory.
        url: The address of the file.
        sha256: Its checksum, if one is known.
        get_destination: Maps a member's path in the innermost archive to its installed path, or to None to skip it.
        needs_libarchive: Whether the file contains 7z or RAR archives.
        extracts_on_demand: Extract only the requested path, and keep the archive for later requests.
    """

    directory_name: str
    file_name: str
    url: str
    sha256: str | None
    get_destination: Callable[[PurePosixPath], PurePosixPath | None] = lambda path: path
    needs_libarchive: bool = False
    extracts_on_demand: bool = False

    def fetch(self, relative_path: str) -> Path:
        """Return the path of a file or directory of this data set, and download it if it is missing.

        Raises:
            InputError: The download fails, the file is damaged, or it does not contain `relative_path`.
        """
        root = get_data_directory()
        target = root / self.directory_name / relative_path
        if not target.exists():
            root.mkdir(parents=True, exist_ok=True)
            with FileLock(root / f".{self.directory_name}.lock"):
                if not target.exists():  # another process may have installed it during the wait for the lock
                    self._install(root, relative_path)
        if not target.exists():
            raise InputError(f"{self.file_name} does not contain {relative_path}. Put it at {target}.")
        return target

    def _install(self, root: Path, relative_path: str) -> None:
        if self.needs_libarchive:
            _import_libarchive()  # fail before the download
        file = root / self.file_name
        was_present = file.exists()
        if not was_present:
            self._download(file, root / self.directory_name / relative_path)
        elif cause := self._check_integrity(file):
            raise InputError(f"{file} is damaged: {cause}. Download it again from {self.url}")
        staging_directory = root / f".{self.directory_name}.partial"
        shutil.rmtree(staging_directory, ignore_errors=True)  # left by a killed process
        try:
            staging_directory.mkdir()
            self._extract(file, staging_directory, relative_path if self.extracts_on_demand else "")
            _move_missing_entries(staging_directory, root / self.directory_name)
        finally:
            shutil.rmtree(staging_directory, ignore_errors=True)
        if not was_present and not self.extracts_on_demand:
            file.unlink()

    def _download(self, file: Path, target: Path) -> None:
        """Download to `file`. If there is a checksum, the next run resumes a partial download."""
        from rul.sources.datasets.transfer import TransferError, download_file

        partial_file = file.with_name(f"{self.file_name}.part")
        try:
            download_file(self.url, partial_file, has_checksum=bool(self.sha256))
            if cause := self._check_integrity(partial_file):
                partial_file.unlink()
                raise TransferError(cause)
        except TransferError as error:
            raise InputError(
                f"{target} is missing, and its download failed: {error}. "
                f"Repeat the command to retry, or download {self.url} and save it as {file}."
            ) from None
        partial_file.rename(file)

    def _check_integrity(self, file: Path) -> str | None:
        """Return the reason why `file` is not the published file, or None."""
        with file.open("rb") as stream:
            if self.sha256:
                is_valid = hashlib.file_digest(stream, "sha256").hexdigest() == self.sha256
                return None if is_valid else "its checksum is wrong"
            suffix = Path(self.file_name).suffix
            signature = _SIGNATURE_BY_SUFFIX[suffix]
            is_valid = stream.read(len(signature)) == signature
            return None if is_valid else f"it is not a {suffix} file, and may be a web page"

    def _extract(self, file: Path, output_directory: Path, path_prefix: str) -> None:
        """Extract the members whose destination is under `path_prefix`, also from nested archives."""
        if file.suffix not in _ARCHIVE_SUFFIXES:
            shutil.copy(file, output_directory)
            return
        for member, blocks in _iter_zip_members(file) if file.suffix == ".zip" else _iter_libarchive_members(file):
            if member.is_absolute() or ".." in member.parts:
                continue
            is_archive = member.suffix in _ARCHIVE_SUFFIXES
            destination = PurePosixPath(f"inner-{member.name}") if is_archive else self.get_destination(member)
            if not destination or not (is_archive or destination.is_relative_to(path_prefix)):
                continue
            output_path = output_directory / destination
            output_path.parent.mkdir(parents=True, exist_ok=True)
            with output_path.open("wb") as output:
                output.writelines(blocks)
            if is_archive:
                self._extract(output_path, output_directory, path_prefix)
                output_path.unlink()


def _iter_zip_members(file: Path) -> _Members:
    with zipfile.ZipFile(file) as archive:
        for entry in archive.infolist():
            if not entry.is_dir():
                with archive.open(entry) as stream:
                    yield PurePosixPath(entry.filename), iter(partial(stream.read, _BLOCK_BYTES), b"")


def _iter_libarchive_members(file: Path) -> _Members:
    with _import_libarchive().file_reader(str(file)) as archive:
        yield from ((PurePosixPath(entry.pathname), entry.get_blocks()) for entry in archive if entry.isfile)


def _import_libarchive() -> ModuleType:
    try:
        import libarchive
    except (ImportError, OSError, AttributeError, TypeError):  # the binding raises these if the library is missing
        raise InputError("Extracting this data set needs libarchive, from your system's package manager.") from None
    return libarchive


def _move_missing_entries(source: Path, target: Path) -> None:
    """Move what `target` lacks. Directories are renamed whole, so that no reader sees an incomplete one."""
    if not target.exists():
        source.rename(target)
    elif source.is_dir():
        for child in list(source.iterdir()):
            _move_missing_entries(child, target / child.name)
