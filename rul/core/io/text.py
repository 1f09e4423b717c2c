"""Decompression and decoding of text files. All text input of the package is read through this module."""

import io
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import ftfy
import pyarrow as pa

from rul.core.errors import InputError
from rul.core.io.validation import validate_western_text

COMPRESSION_BY_SUFFIX = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".zip": None}  # None: not an Arrow codec
_ENCODING_SAMPLE_BYTES = 1 << 21
_HEAD_CHARACTER_COUNT = 1 << 17
_MAX_LINES_PER_CELL = 100  # a quote that stays open for longer is a literal character, such as an inch mark


class TextFile:
    """A text file, optionally compressed, that can be read repeatedly in chunks.

    Args:
        path: The file.
        encoding: The codec. If None, the file must be in UTF-8, in UTF-16 with a byte order mark, or in Windows-1252.
        errors: The error handler of the codec.

    Attributes:
        head: The first lines, from which callers detect the separator and the header.

    Raises:
        UnicodeError: If `errors` is "strict" and the text is in another encoding.
    """

    def __init__(self, path: Path, encoding: str | None = None, errors: str = "strict") -> None:
        self.path = path
        self._errors = errors
        self._encoding = encoding or _detect_encoding(path)
        self._assumes_western = errors == "strict" and not encoding and not self._encoding.startswith("utf")
        self.head = next(self.iter_chunks(_HEAD_CHARACTER_COUNT), "")

    def iter_chunks(self, character_count: int, skip_line_count: int = 0) -> Iterator[str]:
        """Yield the text after the first `skip_line_count` lines, in chunks of about `character_count`.

        Each chunk ends at a line break that is outside quotes.
        """
        with (
            open_decompressed(self.path) as (stream, _),
            io.TextIOWrapper(stream, self._encoding, self._errors) as text,
        ):
            for _ in range(skip_line_count):
                text.readline()
            while chunk := text.read(character_count) + text.readline(_HEAD_CHARACTER_COUNT):
                quote_count = chunk.count('"')
                for _ in range(_MAX_LINES_PER_CELL):
                    if quote_count % 2 == 0:
                        break
                    line = text.readline(_HEAD_CHARACTER_COUNT)
                    chunk += line
                    quote_count += line.count('"')
                if self._assumes_western:
                    validate_western_text(chunk)
                yield chunk.removeprefix("\ufeff")


@contextmanager
def open_decompressed(path: Path) -> Iterator[tuple[IO[bytes], str]]:
    """Yield a stream of the file's content, decompressed according to its suffix, and the file name of that content.

    Raises:
        InputError: If a ZIP archive does not hold exactly one visible file.
    """
    suffix = path.suffix.lower()
    with ExitStack() as stack:
        if suffix != ".zip":
            stream = stack.enter_context(io.BufferedReader(pa.input_stream(path, COMPRESSION_BY_SUFFIX.get(suffix))))
            yield stream, path.stem if suffix in COMPRESSION_BY_SUFFIX else path.name
            return
        archive = stack.enter_context(zipfile.ZipFile(path))
        names = [name for name in archive.namelist() if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
        if len(names) != 1:
            raise InputError(
                f"{path.name} holds {len(names)} files, but exactly 1 is required. Unpack it into a directory."
            )
        yield stack.enter_context(archive.open(names[0])), PurePosixPath(names[0]).name


def _detect_encoding(path: Path) -> str:
    with open_decompressed(path) as (stream, _):
        sample = stream.read(_ENCODING_SAMPLE_BYTES)
    if len(sample) == _ENCODING_SAMPLE_BYTES:
        # Cut at a line break and at an even length, so that no UTF-8 or UTF-16 character is split.
        line_end = max(sample.rfind(b"\r"), sample.rfind(b"\n")) + 1
        sample = sample[: line_end // 2 * 2]
    return ftfy.guess_bytes(sample)[1]
