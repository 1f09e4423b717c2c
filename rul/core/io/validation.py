"""Input checks for a table that is about to be parsed as text. They only reject: none chooses an encoding."""

import re
from pathlib import Path

from rul.core.errors import InputError

_SIGNATURES = {
    rb"SQLite format 3\x00": "a SQLite database",
    rb".{8}DUCK[\x01-\xff]\x00{7}": "a DuckDB database",
    rb"\x00\x01\x00\x00Standard (Jet|ACE) DB": "an Access database",
    rb"PAR1\x15": "a Parquet file without the suffix .parquet",
    rb"PK\x03\x04": "a ZIP archive or a workbook without the suffix .zip or .xlsx",
    rb"\xd0\xcf\x11\xe0": "an Office document or a workbook without the suffix .xls",
    rb"\x1f\x8b\x08|BZh\d1AY&SY|\x28\xb5\x2f\xfd": "a compressed file without the suffix .gz, .bz2 or .zst",
    rb"\xfd7zXZ\x00|7z\xbc\xaf|Rar!\x1a|.{257}ustar": "an xz, 7z, RAR or tar archive",
    rb"ARROW1\x00": "an Arrow or Feather file",
    rb"\x89HDF\r\n": "an HDF5 file",
    rb"MATLAB \d\.\d MAT-file": "a MATLAB file",
    rb"\x93NUMPY": "a NumPy array",
    rb"\x80[\x04\x05]\x95": "a Python pickle",
    rb"TDSm[\x00-\xff]\x00\x00": "a TDMS recording",
    rb"RIFF.{4}WAVE": "a WAV recording",
    rb"%PDF-": "a PDF document",
    rb"\x89PNG\r\n|\xff\xd8\xff|GIF8[79]a": "an image",
}
_SAMPLE_SIZE = 1024  # bytes or characters
_LETTER = "À-ÖØ-öø-ÿŠŒŽšœžŸ"  # the non-ASCII letters of Windows-1252
_NON_ASCII = r"[^\x00-\x7f\xa0]"
_NON_ASCII_WORD = re.compile(rf"(?<![A-Za-z])[A-Za-z]*+{_NON_ASCII}(?:[A-Za-z]|{_NON_ASCII})*+")
_NOT_WESTERN = re.compile(
    rf"""[\x80-\x9f\u0192\u201a\u2020\u2021\u02c6\u02dc¤¦¬¯\xb8]  # unassigned, or absent from ordinary text
    | {_NON_ASCII}{{3}}  # another alphabet
    | ^(?![ÀÄÅÈÉÖØÜàåéèóø]$)[^A-Za-z]*[{_LETTER}¹][^A-Za-z]*$  # no ASCII letter, and no word of one accented letter
    | [‰ŠŒŽ•\u2013—™]{_NON_ASCII}  # the two bytes of a Shift JIS character
    | [ÂÃ][¡-¿]  # the two bytes of a UTF-8 character
    """,
    re.VERBOSE,
)
_MAX_NOT_WESTERN_FRACTION = 0.1  # of the distinct non-ASCII words


def validate_file_signature(path: Path) -> None:
    """Raise `InputError`, with the format's name, if `path` begins like a known binary format."""
    with path.open("rb") as file:
        start = file.read(_SAMPLE_SIZE)
    for signature, description in _SIGNATURES.items():
        if re.match(signature, start, re.DOTALL):
            raise InputError(f"{path.name} is {description}, not a text table. Give a CSV, Parquet or Excel file.")


def reject_nul_characters(text: str) -> None:
    """Raise `UnicodeError` if `text` begins like binary data, or like UTF-16 that was decoded a byte at a time."""
    if "\0" in text[:_SAMPLE_SIZE].rstrip("\0"):  # a logger that loses power pads its file with NUL
        raise UnicodeError("the text contains NUL characters")


def validate_western_text(text: str) -> None:
    """Raise `UnicodeError` if the words of `text` are implausible in Windows-1252, in which any bytes decode."""
    words = set() if text.isascii() else set(_NON_ASCII_WORD.findall(text))
    if sum(bool(_NOT_WESTERN.search(word)) for word in words) > _MAX_NOT_WESTERN_FRACTION * len(words):
        raise UnicodeError("the text is not Windows-1252")
