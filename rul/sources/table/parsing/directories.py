"""Many files of one layout, such as one file per day, as one table."""

import glob
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import pyarrow as pa

from rul.core.errors import InputError
from rul.core.io.numbers import concatenate_blocks
from rul.sources.table.parsing.names import get_natural_sort_key, normalize_column_name
from rul.sources.table.parsing.reader import TableReader, translate_read_errors

_ColumnKey = tuple[str, int]  # a column's name, and the count of preceding columns with that name
_Block = list[pa.Array]

_IGNORED_NAME = re.compile(
    r"(?i)[.~].*|__.*|_success|_\w*metadata|(read_?me|licen[cs]e)\b.*|.*\.md|thumbs\.db|desktop\.ini"
)
_MIN_BLOCK_ROW_COUNT = 50_000  # small files are merged, because the number format is detected in the first block


def find_table_files(path: Path) -> dict[str, Path]:
    """Return the files below the directory `path`, or that match it as a glob, by relative name in natural order.

    Hidden files, system files and documentation are ignored.

    Raises:
        InputError: There is no such file.
    """
    matches = path.rglob("*") if path.is_dir() else map(Path, glob.glob(str(path), recursive=True))  # noqa: PTH207
    files = [file for file in matches if file.is_file()]
    root = path if path.is_dir() or not files else os.path.commonpath([file.parent for file in files])
    file_by_name = {str(file.relative_to(root)): file for file in files}
    names = [name for name in file_by_name if not any(map(_IGNORED_NAME.fullmatch, Path(name).parts))]
    if not names:
        raise InputError(f"The directory {path} has no tables." if path.is_dir() else f"There is no file {path}.")
    return {name: file_by_name[name] for name in sorted(names, key=get_natural_sort_key)}


def concatenate_tables(name: str, reader_by_name: Mapping[str, TableReader]) -> TableReader:
    """Return a reader, called `name`, of the rows of all files. A column that a file lacks is empty in its rows."""
    files = list(reader_by_name.values())
    header: list[_ColumnKey] = []
    for file_name, file in reader_by_name.items():
        file.name = file_name
        header += [key for key in _list_column_keys(header, file) if key not in header]

    def iter_file_blocks(column_indices: list[int]) -> Iterator[_Block]:
        requested_keys = [header[index] for index in column_indices]
        for file in files:
            file.row_count = 0
            file_keys = _list_column_keys(header, file)
            # At least one column is read, for the row count.
            indices = [file_keys.index(key) for key in requested_keys if key in file_keys] or [0]
            with translate_read_errors(file.name, file.option_prefix):
                for block in file.iter_blocks(indices):
                    cells_by_key = {file_keys[index]: cells for index, cells in zip(indices, block, strict=True)}
                    file.row_count += len(block[0])
                    yield [cells_by_key.get(key, pa.nulls(len(block[0]), pa.string())) for key in requested_keys]

    return TableReader(
        name,
        [column for column, _ in header],
        lambda column_indices: _merge_small_blocks(iter_file_blocks(column_indices)),
        separator=files[0].separator,
        files=files,
        accepts_cmapss_names=files[0].accepts_cmapss_names,
    )


def _merge_small_blocks(blocks: Iterable[_Block]) -> Iterator[_Block]:
    pending = []
    row_count = 0
    for block in blocks:
        pending.append(block)
        row_count += len(block[0])
        if row_count >= _MIN_BLOCK_ROW_COUNT:
            yield [concatenate_blocks(column) for column in zip(*pending, strict=True)]
            pending = []
            row_count = 0
    if pending:
        yield [concatenate_blocks(column) for column in zip(*pending, strict=True)]


def _list_column_keys(header: list[_ColumnKey], file: TableReader) -> list[_ColumnKey]:
    """Return the keys of the columns of `file`, with the spelling that `header` has from earlier files."""
    header_names = {name for name, _ in header}
    absent_names = {normalize_column_name(name): name for name in sorted(header_names - set(file.header))}
    names = [
        name if name in header_names else absent_names.get(normalize_column_name(name), name) for name in file.header
    ]
    return [(name, names[:index].count(name)) for index, name in enumerate(names)]
