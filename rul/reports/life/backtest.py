"""The section of the evaluation report on the rolling-origin backtest."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from rul.core.formatting import format_duration
from rul.reports.page import Section, format_percent
from rul.reports.style import BLUE, TEXT_COLOR, create_panels, use_report_style

_MAX_DATE_LABEL_COUNT = 6


def build_backtest_section(backtest: Mapping[str, Any], time_unit: str) -> Section:
    """Return the failure counts of each period in `backtest`, an entry of metrics.json, as a figure and a table."""
    skill = {name: format_percent(value) for name, value in backtest["skill"].items()}
    period = format_duration(backtest["period"], time_unit)
    text = (
        f"A second model was trained on the records up to {backtest['trained_until']}. From each origin it predicted "
        f"the next {period}, with the readings and the failure rate known at that origin."
    )
    if round(backtest["skill"]["value"], 3):  # otherwise the model is the age-only one
        text += f" Its skill against age alone was {skill['value']} (95% bounds: {skill['lower']} to {skill['upper']})."
    table = pd.DataFrame(
        {
            "origin": counts["origin"],
            "expected failures": counts["expected"],
            "95% interval": f"{counts['lower']:,} to {counts['upper']:,}",
            "observed failures": counts["observed"],
            "within the interval": "yes" if counts["lower"] <= counts["observed"] <= counts["upper"] else "no",
        }
        for counts in [*backtest["periods"], {"origin": "total", **backtest["total"]}]
    )
    return Section("Backtest", [text, plot_backtest_counts(pd.DataFrame(backtest["periods"]), period), table])


@use_report_style()
def plot_backtest_counts(periods: pd.DataFrame, period: str) -> Figure:
    """Plot the expected count, its interval and the observed count of each row of `periods`."""
    figure, [axes] = create_panels(1, height=2.8)
    positions = np.arange(len(periods))
    heights = periods.upper - periods.lower
    axes.bar(positions, heights, 0.5, periods.lower, color=BLUE, alpha=0.15, label="95% interval")
    axes.hlines(periods.expected, positions - 0.25, positions + 0.25, color=BLUE, label="expected")
    axes.plot(positions, periods.observed, "o", color=TEXT_COLOR, clip_on=False, label="observed")
    stride = -(-len(periods) // _MAX_DATE_LABEL_COUNT)
    axes.set_xticks(positions[::stride], periods.origin[::stride])
    max_count = max(periods.upper.max(), periods.observed.max(), 1)
    axes.set(title=f"Failures within {period} of each origin", ylabel="failures", ylim=(0, 1.25 * max_count))
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    axes.legend(loc="upper left", ncols=3)
    return figure
