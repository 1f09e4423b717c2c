"""The layout of a Nevada chart: a row for each shipment with its quantity, and a column of returns for each period."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.io.numbers import NumberParser
from rul.sources.table.options import DateOrder
from rul.sources.table.parsing.names import split_words
from rul.sources.table.parsing.periods import MONTHS_PER_YEAR, Period, PeriodType, is_total_label, parse_periods
from rul.sources.table.parsing.reader import MAX_HEADER_ROW_COUNT, TableReader

_MAX_ROW_COUNT = 2_000  # of a chart; daily shipments for five years
_QUANTITY_PATTERN = (
    r"\b(qty|quantity|units|volume|shipped|shipments?|sold|sales|built|produced|production|installed|delivered"
    r"|in service|population|count|n|number|size)\b"
)
_RESULT_PATTERN = r"\b(return\w*|fail\w*|claims?|surviv\w+|remaining|rate|suspen\w+)\b"
_MIDNIGHT_PATTERN = r"[ T]00:00:00(\.0+)?$"
_EMPTY_PATTERN = r"\W*|n/?a|nan|x"
_THOUSANDS_PATTERN = r"^\d{1,3}([.,]\d{3})+$"  # counts have no decimals, so either mark separates thousands


@dataclass(frozen=True)
class NevadaLayout:
    """The cells of a chart, without its title, totals and remarks."""

    table_name: str
    caption: str  # the words of the title and the header
    header: list[str]
    rows: list[list[str]]  # one for each shipment
    row_numbers: list[int]
    label_column: int | None
    quantity_column: int
    return_columns: list[int]
    return_periods: list[Period]  # of `return_columns`
    attribute_columns: list[int]  # text, such as the product model

    @property
    def labels(self) -> list[str]:
        """The name of each shipment."""
        if self.label_column is None:
            return [str(number) for number in range(1, len(self.rows) + 1)]
        return [row[self.label_column] for row in self.rows]

    def build_error(self, row: int | np.integer, column: int, problem: str) -> InputError:
        """Return an error that quotes a cell, and its shipment and column."""
        content = f'"{self.rows[row][column]}"' if self.rows[row][column] else "nothing"
        location = f'"{self.header[column]}"' if self.header[column] else f"column {column + 1}"
        return InputError(
            f'Row {self.row_numbers[row]} of {self.table_name} (shipment "{self.labels[row]}") has {content} in '
            f"{location}, {problem}"
        )

    def read_counts(self, column: int) -> FloatArray:
        """Return (shipments,): the numbers in `column`, NaN for blanks and dashes. Raise InputError for other cells."""
        cells = [row[column] for row in self.rows]
        values = _parse_counts(cells)
        is_invalid = ~((values >= 0) & (values % 1 == 0)) & ~np.array(list(map(_is_empty, cells)))
        if is_invalid.any():
            raise self.build_error(is_invalid.argmax(), column, "where a whole number of units is needed.")
        return values


def find_nevada_layout(reader: TableReader, date_order: DateOrder | None) -> NevadaLayout | None:
    """Return the layout if a header row of `reader` has a run of periods beside a column of quantities."""
    numbered_rows = list(islice(((number, row) for number, row in reader.iter_rows() if any(row)), _MAX_ROW_COUNT + 1))
    if len(numbered_rows) > _MAX_ROW_COUNT:
        return None
    width = max((len(row) for _, row in numbered_rows), default=0)
    rows = [
        [re.sub(_MIDNIGHT_PATTERN, "", cell) for cell in row] + [""] * (width - len(row)) for _, row in numbered_rows
    ]
    candidates = enumerate(_find_return_periods(row, date_order) for row in rows[:-1][:MAX_HEADER_ROW_COUNT])
    header_index, period_by_column = next((candidate for candidate in candidates if len(candidate[1]) > 1), (0, {}))
    if not period_by_column:
        return None

    upper_row = rows[max(header_index - 1, 0)]
    header = [cell or upper_cell for cell, upper_cell in zip(rows[header_index], upper_row, strict=True)]  # of two rows
    other_columns = [column for column in range(width) if column not in period_by_column]
    leading_columns = [column for column in other_columns if column < min(period_by_column)]
    body = [
        (number, row)
        for (number, _), row in zip(numbered_rows[header_index + 1 :], rows[header_index + 1 :], strict=True)
        if sum(map(bool, row)) > 1 and not any(is_total_label(row[column]) for column in leading_columns)
    ]
    cells_by_column = {column: [row[column] for _, row in body] for column in other_columns}
    quantity_column = _find_quantity_column(header, cells_by_column, leading_columns) if body else None
    if quantity_column is None:
        return None
    filled_columns = [
        column for column in leading_columns if column != quantity_column and any(cells_by_column[column])
    ]
    label_column = _find_label_column({column: cells_by_column[column] for column in filled_columns}, date_order)
    if label_column is not None and not body[-1][1][label_column]:  # totals without a label
        body.pop()
    return NevadaLayout(
        table_name=reader.name,
        caption=" ".join(word for row in rows[: header_index + 1] for cell in row for word in split_words(cell)),
        header=header,
        rows=[row for _, row in body],
        row_numbers=[number for number, _ in body],
        label_column=label_column,
        quantity_column=quantity_column,
        return_columns=list(period_by_column),
        return_periods=list(period_by_column.values()),
        attribute_columns=[
            column
            for column in filled_columns
            if column != label_column and header[column] and not _is_numeric(cells_by_column[column])
        ],
    )


def _is_empty(cell: str) -> bool:
    return bool(re.fullmatch(_EMPTY_PATTERN, cell, re.IGNORECASE))


def _parse_counts(cells: list[str]) -> FloatArray:
    parser = NumberParser()
    plain_cells = [re.sub(r"[.,]", "", cell) if re.match(_THOUSANDS_PATTERN, cell) else cell for cell in cells]
    parser.append_cells(pa.array(plain_cells, pa.string()))
    return parser.values


def _is_numeric(cells: list[str]) -> bool:
    return bool(np.isfinite(_parse_counts(cells)).mean() > 0.5)


def _find_return_periods(row: list[str], date_order: DateOrder | None) -> dict[int, Period]:
    """Return the period of each column, earliest first, if `row` has an ordered run of them after its first cell."""
    periods = {column: period for column, period in enumerate(parse_periods(row, date_order)) if period and column}
    if not periods:
        return {}
    period_type = Counter(period.period_type for period in periods.values()).most_common(1)[0][0]
    periods = {column: period for column, period in periods.items() if period.period_type is period_type}
    is_adjacent = not any(row[column] for column in range(min(periods), max(periods)) if column not in periods)
    steps = np.diff([period.position for period in periods.values()])
    if period_type is PeriodType.MONTH_OF_YEAR:
        steps = (steps + MONTHS_PER_YEAR / 2) % MONTHS_PER_YEAR - MONTHS_PER_YEAR / 2
    # The numbers of a data row may be in order by chance, but they follow other numbers.
    has_names = not any(np.isfinite(_parse_counts(row[: min(periods)])))
    if not (is_adjacent and has_names and abs(np.sign(steps).sum()) == len(steps)):
        return {}
    return periods if steps.sum() > 0 else dict(reversed(periods.items()))


def _find_quantity_column(
    header: list[str], cells_by_column: dict[int, list[str]], leading_columns: list[int]
) -> int | None:
    """Return the numeric column that is named like a quantity shipped, or else the one after the labels."""
    words_by_column = {column: " ".join(split_words(header[column])) for column in cells_by_column}
    columns = [
        column
        for column, cells in cells_by_column.items()
        if _is_numeric(cells) and not re.search(_RESULT_PATTERN, words_by_column[column])
    ]
    named_columns = [column for column in columns if re.search(_QUANTITY_PATTERN, words_by_column[column])]
    if named_columns:
        return max(named_columns, key=lambda column: (column in leading_columns, column))
    return max((column for column in columns if column in leading_columns[1:]), default=None)


def _find_label_column(cells_by_column: dict[int, list[str]], date_order: DateOrder | None) -> int | None:
    """Return the column with the most distinct calendar periods, or else with the most distinct numbers."""

    def score_column(column: int) -> tuple[int, int]:
        periods = set(filter(None, parse_periods(cells_by_column[column], date_order)))
        return sum(period.period_type is not PeriodType.NUMBER for period in periods), len(periods)

    return max(cells_by_column, key=score_column, default=None)
