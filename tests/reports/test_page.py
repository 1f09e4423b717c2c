"""Rendering of the HTML page, and number formats."""

import numpy as np
import pandas as pd
import pytest

from rul.core.verdict import UNCALIBRATED
from rul.reports.page import Banner, Page, Section, format_cell


@pytest.mark.parametrize(
    ("value", "expected"),
    [(0.01234, "0.0123"), (12.345, "12.35"), (123.45, "123.5"), (12345.6, "12,346"), (7, "7"), (np.nan, "\N{EN DASH}")],
)
def test_format_cell_rounds_to_significant_digits(value, expected):
    assert format_cell(value) == expected


@pytest.mark.parametrize(("verdict", "css_class"), [(UNCALIBRATED, "do_not_use"), (Banner("warn", "A", "B"), "warn")])
def test_page_escapes_text_and_colors_verdict(tmp_path, verdict, css_class):
    section = Section("<x>", ["<x>", ["<x>"], pd.DataFrame({"<x>": ["<x>"]})])
    Page("Title", "<x>", [section], verdict=verdict).write(tmp_path / "report.html")
    html = (tmp_path / "report.html").read_text()
    assert html.count("&lt;x&gt;") == 6
    assert f'<div class="verdict {css_class}">' in html
