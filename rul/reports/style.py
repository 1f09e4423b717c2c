"""The colors and the matplotlib settings that all figures share."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

TEXT_COLOR = "#1c2430"
BORDER_COLOR = "#dde2e8"
GRAY = "#66717f"
BLUE = "#2563c9"
ORANGE = "#e07b18"
GREEN = "#1f8a5b"
RED = "#c9372c"
PURPLE = "#7a52c7"
TEAL = "#1592a6"
COLOR_CYCLE = [BLUE, ORANGE, GREEN, RED, PURPLE, TEAL]
REFERENCE_LINE: dict[str, Any] = {"color": TEXT_COLOR, "linestyle": "--", "linewidth": 1}  # the truth, or the ideal

_PAGE_WIDTH_INCHES = 10.4
_RC_PARAMS: Any = {
    "font.size": 9.5,
    "text.color": TEXT_COLOR,
    "text.parse_math": False,  # column and unit names may contain dollar signs
    "axes.prop_cycle": f"cycler(color={COLOR_CYCLE})",
    "axes.edgecolor": BORDER_COLOR,
    "axes.labelcolor": GRAY,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10.5,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#eef1f4",
    "xtick.color": BORDER_COLOR,
    "ytick.color": BORDER_COLOR,
    "xtick.labelcolor": GRAY,
    "ytick.labelcolor": GRAY,
    "lines.linewidth": 1.6,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "rul",
}


def use_report_style() -> Any:
    """Return the context manager, also usable as a decorator, in which a figure must be created and saved."""
    return rc_context(_RC_PARAMS)


def create_panels(count: int = 1, columns: int = 2, height: float = 2.9, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure as wide as the page, and its axes in reading order.

    Args:
        count: The number of axes.
        columns: The maximum number of axes in a row.
        height: The height of a row, in inches.
        **options: Passed to `Figure.subplots`.
    """
    column_count = min(columns, count)
    row_count = math.ceil(count / column_count)
    figure = Figure(figsize=(_PAGE_WIDTH_INCHES, row_count * height), layout="constrained")
    panels = list(np.ravel(figure.subplots(row_count, column_count, squeeze=False, **options)))
    for unused_axes in panels[count:]:
        unused_axes.remove()
    return figure, panels[:count]


def set_log_y_axis(axes: Axes, tick_mantissas: Sequence[float]) -> None:
    """Make the y axis of `axes` logarithmic, with plain labels at `tick_mantissas` times each power of ten."""
    axes.set_yscale("log")
    axes.yaxis.set_major_locator(LogLocator(subs=tick_mantissas))
    axes.yaxis.set_major_formatter("{x:.3g}")
    axes.minorticks_off()
