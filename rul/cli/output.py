"""Printing messages and tables in the terminal."""

from typing import TYPE_CHECKING

import pandas as pd
from rich import box
from rich.console import Console
from rich.table import Table

from rul.reports.page import format_cell
from rul.workflows.runs.directory import RunDirectory

if TYPE_CHECKING:
    from rul.reports.evaluation import EvaluationReport

_PIPE_WIDTH = 200  # characters; rich would wrap redirected output at 80


def print_message(message: str) -> None:
    print(message, flush=True)


def print_table(table: pd.DataFrame, simulated: bool = False) -> None:
    """Print `table` without its index, followed by a disclaimer if its data is `simulated`."""
    grid = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for index, name in enumerate(table.columns):
        grid.add_column(str(name), justify="right" if index else "left", overflow="fold")
    for row in table.itertuples(index=False):
        grid.add_row(*map(format_cell, row))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    console.print(grid)
    if simulated:
        print_message("The data is simulated: these results say nothing about real machines.")


def print_evaluation(report: "EvaluationReport") -> None:
    """Print the verdict and the tables of `report`."""
    if report.verdict:
        print_message(str(report.verdict))
    *leading_tables, last_table = report.tables
    for table in leading_tables:
        print_table(table)
    print_table(last_table, report.metrics["simulated"])


def print_output_files(directory: RunDirectory) -> None:
    print_message(f"Wrote {', '.join(directory.list_output_names())} in {directory.path}")
