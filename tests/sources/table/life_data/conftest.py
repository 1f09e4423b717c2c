import pandas as pd
import pytest

from rul.sources.table import Table, TableSchema, read_inference_table


@pytest.fixture
def read_lifetimes():
    """Read columns as a training table. By default "hours" is the time and "failed" the flag."""

    def read_table(columns, **options):
        return Table.read(pd.DataFrame(columns), {"time": "hours", "failed": "failed"} | options)

    return read_table


@pytest.fixture
def read_in_service():
    def read_table(columns, training_dataset, **options):
        return read_inference_table(pd.DataFrame(columns), TableSchema(**training_dataset.table_schema), **options)

    return read_table
