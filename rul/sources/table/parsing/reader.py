"""`TableReader`, the interface of all table formats, and the detection of a header row."""

import csv
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
from python_calamine import CalamineError

from rul.core.array_types import IntArray
from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.core.io.numbers import cast_to_string, is_number
from rul.sources.table.parsing.names import match_columns, normalize_column_name

MAX_HEADER_ROW_COUNT = 60  # rows that are searched for the header, which may follow a title
MAX_LISTED_COLUMN_COUNT = 40  # in a message

# Values of the options `unit` and `time` that stand for a column that no file has.
FILE_COLUMN = "file"
RESTART_COLUMN = "restart"
ROW_COLUMN = "row"
ROW_NUMBER_COLUMN = "row number"  # names the units of a table of lifetimes that has no unit column
ROW_NAME_PREFIX = "row "  # of those names
_IMPLIED_COLUMN_ADVICE = {
    "unit": " If there is none, {0}unit=file makes each file a unit, and {0}unit=restart each restart of the time.",
    "time": " If there is none, {0}time=row counts each unit's rows.",
}
_PREFIXES_WITH_ENCODING = ("", "data.")  # the option groups that have `encoding`; `rig.` does not

# The common headers of a long table, without case and punctuation.
_TAG_HEADER = r"(tag|sensor|variable|parameter|metric|channel|signal|point|measurement|item)(name|id|type)?|name|key"
_VALUE_HEADER = r"(tag|sensor|measured|numeric)?(value|val|reading|result)"


@dataclass
class TableReader:
    """A table whose header is known, and whose cells are read on demand.

    Attributes:
        name: The table's name in messages.
        header: The column names.
        iter_blocks: Maps column indices to blocks of rows, each with one array per column.
        first_row_number: The number that an editor shows for the first data row.
        separator: The cell separator of delimited text.
        skipped_row_numbers: The rows that `iter_blocks` skipped.
        row_count: The number of rows that `iter_blocks` yielded.
        files: The readers of its files, if it consists of several.
        accepts_cmapss_names: Whether columns also match by the alternative names of C-MAPSS, such as sensor_2.
        option_prefix: The prefix of the options that messages name.
        implied_columns: The columns of `header` that no file has.
        series_codes: Each row's series, if rows are ordered by time only within a series.
        iter_file_rows: Yields the number and the cells of each row of the file, if some may precede the header.
    """

    name: str
    header: list[str]
    iter_blocks: Callable[[list[int]], Iterator[list[pa.Array]]]
    first_row_number: int = 1
    separator: str | None = None
    skipped_row_numbers: list[int] = field(default_factory=list)
    row_count: int = 0
    files: list["TableReader"] = field(default_factory=list)
    accepts_cmapss_names: bool = False
    option_prefix: str = ""
    implied_columns: list[str] = field(default_factory=list)
    series_codes: IntArray | None = None
    iter_file_rows: Callable[[], Iterator[tuple[int, list[str]]]] | None = None

    def __post_init__(self) -> None:
        self.header = [" ".join(name.split()) for name in self.header]

    @property
    def row_numbers(self) -> IntArray:
        """Each row's number in its file. It is valid once the table has been read."""
        if self.files:
            return np.concatenate([file.row_numbers for file in self.files])
        numbers = np.arange(self.row_count + len(set(self.skipped_row_numbers))) + self.first_row_number
        return numbers[~np.isin(numbers, self.skipped_row_numbers)]

    @property
    def column_summary(self) -> str:
        """Sentences for an error message that list the columns."""
        advice = f" {self.format_long_format_advice()}" if self.find_long_format_columns() else ""
        names = [name for name in self.header if name and name not in self.implied_columns]
        return f"Its columns: {format_names(names, MAX_LISTED_COLUMN_COUNT)}.{advice}"

    def iter_rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield the number and the text cells of every row, including the header and any title above it."""
        if self.iter_file_rows:
            yield from self.iter_file_rows()
            return
        yield self.first_row_number - 1, self.header
        columns_by_block = (map(cast_to_string, block) for block in self.iter_blocks(list(range(len(self.header)))))
        rows = (cells for columns in columns_by_block for cells in zip(*columns, strict=True))
        for number, cells in enumerate(rows, self.first_row_number):
            yield number, [(cell.as_py() or "").strip() for cell in cells]

    def get_file_name(self, row_index: int | np.integer) -> str:
        """Return the name of the file that contains the row at `row_index`."""
        if not self.files:
            return self.name
        end_indices = np.cumsum([file.row_count for file in self.files])
        return self.files[int(np.searchsorted(end_indices, row_index, "right"))].name

    @property
    def default_key_columns(self) -> tuple[str, str] | tuple[None, None]:
        """The columns of units and of times if the options name none. Only a C-MAPSS table has such defaults."""
        return ("unit", "cycle") if self.accepts_cmapss_names else (None, None)

    def has_column(self, name: str) -> bool:
        """Return True if a column matches `name`, ignoring case, spacing and punctuation."""
        return bool(match_columns(name, self.header, self.accepts_cmapss_names))

    def find_column(self, name: str | None, option: str | None = None) -> str:
        """Return the header's spelling of `name`, which is the value of `option`.

        Raises:
            InputError: No column or several match, or one of `files` lacks the column of units or times.
        """
        matches = match_columns(name, self.header, self.accepts_cmapss_names) if name else []
        if not matches:
            raise InputError(self.describe_missing_column(name, option))
        if len(matches) > 1:
            raise InputError(f'{self.name} has {len(matches)} columns for "{name}": {format_names(matches)}. Keep one.')
        if option in ("unit", "time") and name not in self.implied_columns:
            for file in self.files:
                file.find_column(name, option)
        return matches[0]

    def find_long_format_columns(self) -> tuple[str, str] | None:
        """Return the columns of tags and of values, if the header has the common names of a long table."""
        tags = [name for name in self.header if re.fullmatch(_TAG_HEADER, normalize_column_name(name))]
        values = [name for name in self.header if re.fullmatch(_VALUE_HEADER, normalize_column_name(name))]
        return (tags[0], values[0]) if tags and values else None

    def format_long_format_advice(self) -> str:
        """Return a sentence that names the options for a long table."""
        columns = self.find_long_format_columns()
        tag, value = [f'"{name}"' for name in columns] if columns else ["COLUMN"] * 2
        return f"If it has a row for each tag, give {self.option_prefix}tag={tag} {self.option_prefix}value={value}."

    def describe_missing_column(self, name: str | None, option: str | None) -> str:
        """Return the message for a header without the column `name`, which is the value of `option`."""
        prefix = self.option_prefix
        problem = f'{self.name} has no column "{name}"' if name else f"{self.name} needs {prefix}{option}"
        advice = ""
        if option:
            advice = f" Name the {option.replace('_', ' ')} column with {prefix}{option}=..."
            advice += _IMPLIED_COLUMN_ADVICE.get(option, "").format(prefix)
        if option == "signal" and self.series_codes is None and not self.find_long_format_columns():
            advice += f" {self.format_long_format_advice()}"
        return f"{problem}. {self.column_summary}{advice}"


def score_header(row: Sequence[object], expected_columns: Sequence[str]) -> tuple[int, int]:
    """Return how many of `expected_columns` are in `row`, and how many of its cells begin with a letter."""
    names = [normalize_column_name(cell) for cell in row if isinstance(cell, str) and cell and not is_number(cell)]
    match_count = len(set(names) & set(map(normalize_column_name, expected_columns)))
    return match_count, sum(name[:1].isalpha() for name in names)


def find_header_row(rows: Sequence[Sequence[object]], expected_columns: Sequence[str]) -> int:
    """Return the index of the first of `rows` with the highest `score_header`."""
    candidates = rows[:MAX_HEADER_ROW_COUNT]
    max_score = (len(set(expected_columns)), max(map(len, candidates)))
    scores = []
    for row in candidates:
        scores.append(score_header(row, expected_columns))
        if scores[-1] == max_score:
            break
    return scores.index(max(scores))


@contextmanager
def translate_read_errors(table_name: str, option_prefix: str) -> Iterator[None]:
    """Raise `InputError`, which names `table_name`, for the exceptions of file access and of the parsers."""
    try:
        yield
    except UnicodeError:
        message = f"{table_name} is a binary file, or text in an unknown encoding. Save it as CSV in UTF-8"
        if option_prefix in _PREFIXES_WITH_ENCODING:
            message += f", or give {option_prefix}encoding=..., such as cp1251, cp932, cp1252 or utf-16-le"
        raise InputError(f"{message}.") from None
    except (OSError, csv.Error, BadZipFile, zlib.error, pa.ArrowException, CalamineError) as error:
        raise InputError(f"{table_name} cannot be read: {str(error).strip().splitlines()[0]}") from None
