"""Parsing of numeric columns."""

import numpy as np
import pyarrow as pa
import pytest

from rul.core.io.numbers import NumberFormat, NumberParser, detect_number_format


@pytest.mark.parametrize(
    ("cell", "decimal_mark", "expected"),
    [
        ("1,234", ".", 1234),
        ("1,234", ",", 1.234),
        ("1.234,5", ",", 1234.5),
        ("0,5", ".", 0.5),
        ("1'234.5", ".", 1234.5),
        ("(12)", ".", -12),
        ("12-", ".", -12),
        ("\u22121e3", ".", -1000),
    ],
)
def test_parser_reads_notation(cell, decimal_mark, expected):
    parser = NumberParser(decimal_mark)
    parser.append_cells(pa.array([cell]))
    assert parser.values.tolist() == [expected]


def test_missing_value_markers_are_not_counted_as_unparsed():
    parser = NumberParser()
    parser.append_cells(pa.array(["1", "#N/A", "I/O Timeout", None]))
    parser.append_cells(pa.array(["see note", "2"]))
    np.testing.assert_array_equal(parser.values, [1, np.nan, np.nan, np.nan, np.nan, 2])
    assert (parser.unparsed_count, parser.unparsed_example, parser.is_text) == (1, "see note", False)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1.5", "2"], NumberFormat(frozenset("."))),
        (["1.234", "2"], NumberFormat(ambiguous_example="1.234")),
        (["1,5 bar", "2 bar"], NumberFormat(frozenset(","), suffix=" bar")),
    ],
)
def test_detect_number_format(cells, expected):
    assert detect_number_format(pa.array(cells)) == expected
