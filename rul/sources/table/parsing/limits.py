"""Limits on the tables that are accepted. All numbers of a table are held in memory, at 8 bytes each."""

from rul.core.errors import InputError

MAX_ROW_COUNT = 20_000_000
MAX_COLUMN_COUNT = 2_000
MAX_CELL_COUNT = 300_000_000  # 2.4 GB of numbers
MAX_WORKBOOK_BYTES = 200_000_000  # a workbook is loaded whole
MAX_LEVEL_COUNT = 50  # distinct values of a category or condition, and distinct codes, parts or causes
MAX_ROW_MACHINE_COUNT = 10**10  # the count of one row; the sum over all rows then fits a 64-bit integer
MAX_INCONSISTENT_FRACTION = 0.03  # of the units; above it, contradictions are an error of the whole table


def validate_table_size(table_name: str, row_count: int, column_count: int) -> None:
    """Raise `InputError` if `row_count`, `column_count` or their product exceeds its limit."""
    for noun, size, limit in (
        ("rows", row_count, MAX_ROW_COUNT),
        ("columns", column_count, MAX_COLUMN_COUNT),
        ("cells", row_count * column_count, MAX_CELL_COUNT),
    ):
        if size > limit:
            raise InputError(
                f"{table_name} is too large: it has {size:,} {noun} or more, and the limit is {limit:,}. "
                "Keep fewer columns, or average the readings over longer periods."
            )
