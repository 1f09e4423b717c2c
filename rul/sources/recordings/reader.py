"""The entry point for recordings: decompress a file, select its format by suffix, and apply the rig."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from rul.core.errors import InputError
from rul.core.io.text import COMPRESSION_BY_SUFFIX, TextFile, open_decompressed
from rul.sources.recordings.channel_selection import build_recording
from rul.sources.recordings.formats import delimited_text, ims, lvm, matlab, npy, tdms, uff, wav
from rul.sources.recordings.recording import MAX_FILE_BYTES, FileContent, Recording
from rul.sources.rig import Rig

FORMAT_NAMES = "text, WAV, .npy, .mat, UFF, TDMS or .lvm"
_COPY_CHUNK_BYTES = 1 << 22
_NUMBER = r"\d+(?:\.\d+)?"
_PLAUSIBLE_RPM = r"[1-9]\d{2,4}(?:\.\d+)?(?!\d|[-_.]\d\d?[-_.]\d)"  # three to five digits that start no date
# A number that touches "rpm" is the speed. Across a separator, the number before it is, unless a speed follows.
RPM_PATTERN = re.compile(
    rf"({_NUMBER})rpm|({_NUMBER})[ _-]rpm(?!=?\d|[ _-]{_PLAUSIBLE_RPM})"
    rf"|(?<![a-z])rpm(?:=?({_NUMBER})|[ _-]({_PLAUSIBLE_RPM}))",
    re.IGNORECASE,
)
_AMBIGUOUS_RPM = re.compile(rf"(?<![\da-z.])[1-9]\d{{2,4}}[ _-]rpm[ _-]{_PLAUSIBLE_RPM}", re.IGNORECASE)


class _Format(NamedTuple):
    read: Callable[[Path], FileContent]
    description: str  # completes "The file is damaged, or not ..."


def _read_text_file(path: Path) -> FileContent:
    """Select among the text formats by content, because they share their suffixes."""
    if content := ims.parse_ims_layout(path.read_bytes()):
        return content
    text = TextFile(path, errors="replace")
    if uff.is_uff(text):
        return uff.read_uff(path)
    if lvm.is_lvm(text):
        return lvm.read_lvm(text)
    return delimited_text.read_delimited_text(text)


_TEXT_FORMAT = _Format(_read_text_file, "text")
_FORMAT_BY_SUFFIX = {
    **dict.fromkeys(("", ".csv", ".tsv", ".txt", ".dat", ".asc", ".lvm"), _TEXT_FORMAT),
    **dict.fromkeys((".uff", ".unv", ".uff58"), _Format(uff.read_uff, "a universal file")),
    ".tdms": _Format(tdms.read_tdms, "a TDMS file"),
    ".wav": _Format(wav.read_wav, "a WAV file of PCM or float samples"),
    ".npy": _Format(npy.read_npy, "a NumPy array of numbers"),
    ".mat": _Format(matlab.read_mat, "a MATLAB file"),
}


def read_recording(path: Path, rig: Rig, rpm: float | None = None) -> Recording:
    """Read the vibration channels that `rig` selects.

    Args:
        path: A file in one of FORMAT_NAMES, which may be compressed.
        rig: Supplies the sample rate, the unit and the speed where the file states none.
        rpm: The file's speed from a table. Only a tachometer takes precedence over it. After it come a speed in the
            file's name, one in the file, and `rig.rpm`.

    Raises:
        InputError: The file cannot be read, has no channel to diagnose, or conflicts with `rig`.
    """
    content = _read_file(path)
    return build_recording(content, path.name, rig, _parse_rpm(path.name) if rpm is None else rpm)


def get_recording_suffix(path: Path) -> str | None:
    """Return the lower-case suffix of `path` if a recording format has it, else None.

    A compression suffix is skipped: a.csv.gz gives ".csv". A numeric suffix, as in IMS's 10.32.39, gives "".
    """
    if path.suffix.lower() in COMPRESSION_BY_SUFFIX:
        path = Path(path.stem)
    suffix = path.suffix.lower() if re.fullmatch(r"\.[a-zA-Z]\w*", path.suffix) else ""
    return suffix if suffix in _FORMAT_BY_SUFFIX else None


def _parse_rpm(file_name: str) -> float | None:
    if ambiguous := _AMBIGUOUS_RPM.search(file_name):
        raise InputError(
            f'Either number in "{ambiguous[0]}" could be the speed. Rename the file as in 1480rpm, or give rig.speeds.'
        )
    match = RPM_PATTERN.search(file_name)
    return float(match[match.lastindex or 0]) if match else None


def _read_file(path: Path) -> FileContent:
    with _decompress(path) if path.suffix.lower() in COMPRESSION_BY_SUFFIX else nullcontext(path) as plain_path:
        byte_count = plain_path.stat().st_size
        if not byte_count:
            raise InputError("The file is empty.")
        if byte_count > MAX_FILE_BYTES:
            verb = "is larger than" if plain_path == path else "unpacks to more than"
            raise InputError(f"The file {verb} {MAX_FILE_BYTES // 10**6} MB. Export a few seconds of the signal.")
        file_format = _FORMAT_BY_SUFFIX.get(plain_path.suffix.lower(), _TEXT_FORMAT)
        # Third-party parsers warn about metadata that is not used here.
        with _translate_errors(file_format.description), warnings.catch_warnings(action="ignore"):
            return file_format.read(plain_path)


@contextmanager
def _translate_errors(format_description: str) -> Iterator[None]:
    """Raise `InputError` for the arbitrary exceptions that third-party parsers raise on a damaged file."""
    try:
        yield
    except Exception as error:
        if isinstance(error, InputError) or (isinstance(error, OSError) and error.filename):
            raise
        raise InputError(f"The file is damaged, or not {format_description}.") from None


@contextmanager
def _decompress(path: Path) -> Iterator[Path]:
    """Yield a temporary, unpacked copy, which stops just beyond MAX_FILE_BYTES."""
    with TemporaryDirectory() as directory:
        with _translate_errors(f"a {path.suffix.lower()} file"), open_decompressed(path) as (source, name):
            if Path(name).suffix.lower() in COMPRESSION_BY_SUFFIX:
                raise InputError("The file is compressed twice. Unpack it.")
            # FEMTO's speed is in the name of the file's directory.
            plain_path = Path(directory, path.resolve().parent.name, name)
            plain_path.parent.mkdir(exist_ok=True)
            with plain_path.open("wb") as target:
                while target.tell() <= MAX_FILE_BYTES and (chunk := source.read(_COPY_CHUNK_BYTES)):
                    target.write(chunk)
        yield plain_path
