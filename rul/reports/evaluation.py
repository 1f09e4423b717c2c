"""The terminal tables, HTML page and output files of an evaluation result."""

from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from rul.core.io.results import write_csv, write_json
from rul.core.verdict import Verdict
from rul.evaluation.result import EvaluationResult
from rul.reports.page import Page, Section

# Each defines build_summary_tables(result) and build_evaluation_page(result, summary). They import matplotlib, so
# they are loaded on first use.
_MODULE_BY_TASK = {
    "life": "rul.reports.life.evaluation",
    "forecast": "rul.reports.forecast.evaluation",
    "signal": "rul.reports.forecast.evaluation",
    "bearing_life": "rul.reports.bearing.life_evaluation",
}
_MODULE_BY_KIND = {"life_distribution": "rul.reports.life_data.evaluation"}  # replaces that of the task


class EvaluationReport:
    """An evaluation `result` with its presentation. Tables and figures are built on first use."""

    def __init__(self, result: EvaluationResult) -> None:
        self.result = result
        self.metrics: dict[str, Any] = result.metrics
        self.predictions: pd.DataFrame = result.predictions
        self.verdict: Verdict | None = result.verdict
        self.notes: list[str] = result.notes

    @cached_property
    def tables(self) -> list[pd.DataFrame]:
        """The tables that a terminal shows, starting with `summary`. The first column, named "", labels the rows."""
        summary, *other_tables = self._task_module.build_summary_tables(self.result)
        if self.result.validated_on:
            labels = summary[""].str.replace("validation,", f"validation on {self.result.validated_on},")
            summary = summary.assign(**{"": labels})
        return [summary, *other_tables]

    @property
    def summary(self) -> pd.DataFrame:
        """The main metrics of the model and its baseline."""
        return self.tables[0]

    @cached_property
    def page(self) -> Page:
        """The content of report.html."""
        page: Page = self._task_module.build_evaluation_page(self.result, self.summary)
        sections = list(page.sections)
        if backtest := self.metrics.get("backtest"):
            from rul.reports.life.backtest import build_backtest_section  # imports matplotlib

            sections.insert(1, build_backtest_section(backtest, self.result.details.dataset.fleet.time_unit))
        if self.notes:
            title = "Differences from the training data" if self.result.validated_on else "Data quality warnings"
            sections.insert(0, Section(title, [self.notes]))
        return replace(page, sections=sections, verdict=self.verdict)

    def write(self, output_directory: Path) -> None:
        """Write predictions.csv, report.html and, last, metrics.json into `output_directory`."""
        write_csv(self.predictions, output_directory / "predictions.csv")
        self.page.write(output_directory / "report.html")
        write_json(self.metrics, output_directory / "metrics.json")

    @property
    def _task_module(self) -> ModuleType:
        model = self.result.details.model
        return import_module(_MODULE_BY_KIND.get(model.kind) or _MODULE_BY_TASK[model.task])
