"""Comparison of finished runs: mean and standard deviation of each metric over seeds. Behind `rul compare`."""

import re
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from rul.core.errors import InputError
from rul.core.io.results import write_csv
from rul.core.settings import Settings
from rul.reports.comparison import build_transfer_matrix, format_run_summary, plot_run_comparison, summarize_runs
from rul.reports.page import Page, Section
from rul.workflows.runs.discovery import read_runs
from rul.workflows.runs.labels import label_runs

_DEFAULT_METRICS = [
    *("last.rmse", "last.score", "last.coverage", "last.width", "all.rmse", "all.mae", "all.coverage"),
    *("ranking.concordance", "ranking.average_precision"),
    *("one_step.rmse", "horizon.rmse", "horizon.crps", "horizon.coverage", "validation.rmse", "validation.crps"),
    *("at_horizon.crps", "at_horizon.crps_ratio", "at_horizon.coverage"),
    *("late.mae", "late.interval_score", "late.coverage", "onset", "monotonicity"),
]
_LIFE_METRIC = re.compile(r"life_data\.[^.]+\.(aicc|b10|b10_lower)")  # of the selected family of any part
_FIGURE_DPI = 130


class ComparisonOptions(Settings):
    """The options of `rul compare`, as conf/compare.yaml describes them."""

    config_name = "compare"

    input: str
    metrics: str | list[str] | None


@dataclass(frozen=True)
class ComparisonResult:
    """The outcome of `compare_runs`.

    Attributes:
        input_directory: The directory that was searched.
        metric_names: The compared metrics.
        runs: One row for each run, with its labels and metrics.
        summary: The rows of comparison.csv, one for each setting.
        transfer_matrix: The first metric by training and test data, if there are several of each.
        notes: One sentence for each unfinished run, and one if any scores are in-sample.
        is_simulated: Whether any run used simulated data.
    """

    input_directory: Path
    metric_names: list[str]
    runs: pd.DataFrame
    summary: pd.DataFrame
    transfer_matrix: pd.DataFrame | None
    notes: list[str]
    is_simulated: bool

    @property
    def formatted_summary(self) -> pd.DataFrame:
        return format_run_summary(self.summary, self.metric_names)

    @property
    def matrix_caption(self) -> str:
        return f"{self.metric_names[0]}, with a column for each test set:"

    def write(self, output_directory: Path) -> None:
        """Write comparison.csv, comparison.png, report.html and, if there is a transfer matrix, matrix.csv."""
        figure = plot_run_comparison(self.runs, self.metric_names)
        sections = [
            Section("Table", [self.formatted_summary, *self.notes]),
            Section("Figure", ["Each dot is a run.", figure]),
        ]
        if self.transfer_matrix is not None:
            write_csv(self.transfer_matrix, output_directory / "matrix.csv")
            sections.insert(0, Section("Transfer between data sets", [self.matrix_caption, self.transfer_matrix]))
        write_csv(self.summary, output_directory / "comparison.csv")
        figure.savefig(output_directory / "comparison.png", dpi=_FIGURE_DPI)
        introduction = (
            f"{len(self.runs)} runs in {self.input_directory.resolve().name}: mean ± standard deviation over seeds. "
            "Select a model by its validation metrics."
        )
        Page("Comparison", introduction, sections, simulated=self.is_simulated).write(output_directory / "report.html")


def compare_runs(options: ComparisonOptions) -> ComparisonResult:
    """Summarize the finished runs below `options.input`.

    Raises:
        InputError: If there is no finished run, or no run has one of `options.metrics`.
    """
    input_directory = Path(options.input).expanduser()
    collection = read_runs(input_directory)
    metric_names = _select_metrics(collection.metrics, options.metrics)
    runs = label_runs(collection.options).join(collection.metrics[metric_names].astype(float))
    # A copy of a run, or its evaluation on the same data, is no new sample, and would shrink the standard deviation.
    runs = runs[~runs.assign(seed=collection.options.get("seed")).duplicated()]
    is_transfer = "tested_on" in runs and min(runs.trained_on.nunique(), runs.tested_on.nunique()) > 1
    notes = [f"Excluded, not finished: {path}" for path in collection.unfinished_directories]
    if _has_in_sample_run(collection.metrics):
        notes.append("A life distribution without data.test is scored on its own units. Compare such runs by the AICc.")
    return ComparisonResult(
        input_directory=input_directory,
        metric_names=metric_names,
        runs=runs,
        summary=summarize_runs(runs, metric_names),
        transfer_matrix=build_transfer_matrix(runs, metric_names[0]) if is_transfer else None,
        notes=notes,
        is_simulated=bool(collection.metrics.get("simulated", pd.Series()).any()),
    )


def _has_in_sample_run(metrics: pd.DataFrame) -> bool:
    return bool(metrics.get("in_sample", pd.Series()).any())


def _select_metrics(metrics: pd.DataFrame, requested: str | list[str] | None) -> list[str]:
    valid_names = list(metrics.select_dtypes("number").dropna(axis=1, how="all"))
    if not requested:
        life_names = [name for name in valid_names if _has_in_sample_run(metrics) and _LIFE_METRIC.fullmatch(name)]
        return life_names + [name for name in _DEFAULT_METRICS if name in valid_names]
    names = [requested] if isinstance(requested, str) else requested
    if unknown_names := [name for name in names if name not in valid_names]:
        raise InputError(f'There is no metric "{unknown_names[0]}". The metrics: {", ".join(valid_names)}.')
    return names
