"""Excel and OpenDocument workbooks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.formats.dataframe import format_cell, open_dataframe
from rul.sources.table.parsing.names import match_columns
from rul.sources.table.parsing.reader import MAX_HEADER_ROW_COUNT, TableReader, find_header_row, score_header

SUFFIXES = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}

_RowsByNumber = dict[int, Sequence[object]]  # the non-empty rows of a sheet, numbered from 1


def open_workbook(path: Path, expected_columns: Sequence[str], sheet_name: str | None) -> TableReader:
    """Return a reader of `sheet_name`, or of the sheet whose header best matches `expected_columns`.

    Empty rows and columns are skipped.

    Raises:
        InputError: The workbook is empty or too large, lacks `sheet_name`, or has several equally good sheets.
    """
    if path.stat().st_size > limits.MAX_WORKBOOK_BYTES:
        raise InputError(f"{path.name} is over {limits.MAX_WORKBOOK_BYTES // 10**6} MB. Save it as CSV or Parquet.")
    name, rows_by_number = _select_sheet(path, expected_columns, sheet_name)
    row_numbers = list(rows_by_number)
    columns = [column for column in zip(*rows_by_number.values(), strict=True) if any(map(_is_filled, column))]
    rows = list(map(list, zip(*columns, strict=True)))
    header_index = find_header_row(rows, expected_columns)
    header = [format_cell(cell) for cell in rows[header_index]]
    frame = pd.DataFrame(rows[header_index + 1 :], columns=header, dtype=object)
    header_number = row_numbers[header_index]
    return replace(
        open_dataframe(frame.mask(frame == ""), name),
        first_row_number=header_number + 1,
        skipped_row_numbers=np.setdiff1d(np.arange(header_number, row_numbers[-1]), row_numbers).tolist(),
        iter_file_rows=lambda: zip(
            row_numbers, ([format_cell(cell).strip() for cell in row] for row in rows), strict=True
        ),
    )


def _select_sheet(path: Path, expected_columns: Sequence[str], sheet_name: str | None) -> tuple[str, _RowsByNumber]:
    """Return the table's name for messages, and its rows."""
    rows_by_sheet = {}
    oversized_names = []
    with CalamineWorkbook.from_path(path) as workbook:
        names = match_columns(sheet_name, workbook.sheet_names) if sheet_name else workbook.sheet_names
        if not names:
            raise InputError(
                f'{path.name} has no sheet "{sheet_name}". Its sheets: {format_names(workbook.sheet_names)}.'
            )
        for name in names:
            try:
                rows_by_sheet[name] = _read_filled_rows(workbook.get_sheet_by_name(name, load_merged_cells=False))
            except CalamineError as error:
                if "limit" not in str(error):  # calamine has no exception type for its limit on the cell count
                    raise
                oversized_names.append(name)
    scores = {
        name: max(score_header(row, expected_columns) for row in list(rows.values())[:MAX_HEADER_ROW_COUNT])
        for name, rows in rows_by_sheet.items()
        if rows
    }
    best_score = max(scores.values(), default=(0, 0))
    if oversized_names and not best_score[0]:
        raise InputError(
            f'The sheet "{oversized_names[0]}" of {path.name} has a cell far outside the data. '
            "Select it with Ctrl+End, and delete its row and its column."
        )
    if not scores:
        raise InputError(f"{path.name} is empty.")
    best_names = [name for name, score in scores.items() if score == best_score]
    if len(best_names) > 1:
        raise InputError(
            f"{path.name} has several sheets that fit: {format_names(best_names)}. Select one with the sheet option."
        )
    table_name = path.name if len(names) == 1 else f"{path.name} ({best_names[0]})"
    return table_name, rows_by_sheet[best_names[0]]


def _read_filled_rows(sheet: CalamineSheet) -> _RowsByNumber:
    rows = enumerate(sheet.iter_rows() if sheet.height else (), 1)
    return {number: row for number, row in rows if row.count("") < len(row) and any(map(_is_filled, row))}


def _is_filled(cell: object) -> bool:
    return not isinstance(cell, str) or bool(cell.strip())
