"""The tables and the figure of `rul compare`. In every function, `runs` has one row for each run."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rul.reports.page import format_cell
from rul.reports.style import BLUE, ORANGE, create_panels, use_report_style

_MAX_LABEL_LENGTH = 70  # characters; a longer label squeezes the panels


def summarize_runs(runs: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return, for each `setting`, the number of runs and the columns METRIC_mean and METRIC_std of `metrics`."""
    groups = runs.groupby("setting", sort=False)[metrics]
    table = groups.agg(["mean", "std"])
    table.columns = pd.Index([f"{metric}_{statistic}" for metric, statistic in table.columns])
    table.insert(0, "runs", groups.size())
    return table.reset_index()


def build_transfer_matrix(runs: pd.DataFrame, metric: str) -> pd.DataFrame:
    """Return the mean of `metric`, with a row for each model and training set, and a column for each test set."""
    means = runs.groupby(["model", "trained_on", "tested_on"], sort=False)[metric].mean()
    return means.unstack(sort=False).rename_axis(columns=None).reset_index()


def format_run_summary(summary: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return `summary`, from `summarize_runs`, with each of `metrics` as "mean ± standard deviation"."""
    columns = {
        metric: list(map(_format_mean_and_std, summary[f"{metric}_mean"], summary[f"{metric}_std"]))
        for metric in metrics
    }
    return summary[["setting", "runs"]].assign(**columns)


def _format_mean_and_std(mean: float, std: float) -> str:
    text = format_cell(mean)
    decimal_count = len(text.partition(".")[2])
    return text if np.isnan(std) else f"{text} ± {std:,.{decimal_count}f}"


@use_report_style()
def plot_run_comparison(runs: pd.DataFrame, metrics: list[str]) -> Figure:
    """Plot every run, and the mean and standard deviation of each setting, in a panel for each of `metrics`."""
    setting_indices, settings = pd.factorize(runs.setting)
    figure, panels = create_panels(len(metrics), columns=3, height=1 + 0.28 * len(settings), sharey=True)
    for axes, metric in zip(panels, metrics, strict=True):
        values = runs[metric].groupby(setting_indices)
        axes.plot(runs[metric], setting_indices, "o", color=ORANGE, alpha=0.6, ms=4, mew=0)
        axes.errorbar(values.mean(), range(len(settings)), xerr=values.std(), fmt="|", color=BLUE, ms=12, mew=2)
        axes.set_title(metric)
    panels[0].set_yticks(range(len(settings)), [setting[-_MAX_LABEL_LENGTH:] for setting in settings])
    panels[0].set_ylim(len(settings) - 0.5, -0.5)
    return figure
