"""Parquet files."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from rul.core.io.numbers import cast_to_comparable
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.reader import TableReader

SUFFIXES = {".parquet", ".pq"}


def open_parquet(path: Path) -> TableReader:
    """Return a reader of `path`. Only its metadata is read here."""
    with pyarrow.parquet.ParquetFile(path) as file:
        header = file.schema_arrow.names
        limits.validate_table_size(path.name, file.metadata.num_rows, len(header))

    def iter_blocks(column_indices: list[int]) -> Iterator[list[pa.Array]]:
        with pyarrow.parquet.ParquetFile(path) as file:
            for batch in file.iter_batches(use_threads=False):
                yield list(map(cast_to_comparable, batch.select(column_indices).columns))

    return TableReader(path.name, header, iter_blocks)
