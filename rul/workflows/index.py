"""Scoring one health index by how early and how monotonically it rises. Behind `rul index`."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import Field, PositiveInt

from rul.core.errors import InputError
from rul.core.io.results import write_csv, write_json
from rul.core.settings import Settings
from rul.monitoring.health import HealthAssessment, assess
from rul.monitoring.reference_indices import IndexName, compute_index_curve
from rul.monitoring.series.file_dates import NameDateOrder
from rul.monitoring.series.file_names import iter_files
from rul.monitoring.series.open_issues import describe_issue
from rul.sources.datasets.named_recordings import resolve_directory
from rul.sources.datasets.simulated_bearing import is_simulated
from rul.sources.rig import RIG_FILE_NAME, Rig
from rul.vibration.onset import find_threshold_onset
from rul.vibration.trend_metrics import monotonicity


class IndexOptions(Settings):
    """The options of `rul index`, as conf/index.yaml describes them."""

    config_name = "index"

    input: str
    rig: dict[str, Any] = Field(default_factory=dict)
    date_order: NameDateOrder | None
    index: IndexName
    channel: PositiveInt
    healthy: int = Field(ge=2)  # a standard deviation needs two snapshots
    smoothing: PositiveInt


@dataclass(frozen=True)
class IndexResult:
    """The outcome of `score_index`.

    Attributes:
        curve: The rows of index.csv: the value of the index at each snapshot.
        metrics: `onset`, a snapshot number or None, and `monotonicity`.
        notes: Sentences about excluded files and critical data-quality issues.
        is_simulated: Whether the recordings are simulated.
    """

    curve: pd.DataFrame
    metrics: dict[str, float | None]
    notes: list[str]
    is_simulated: bool

    def write(self, output_directory: Path) -> None:
        write_csv(self.curve, output_directory / "index.csv")
        write_json(self.metrics | {"simulated": self.is_simulated}, output_directory / "metrics.json")


def score_index(options: IndexOptions) -> IndexResult:
    """Compute a health index for each recording of `options.input`, and find its onset and monotonicity.

    Raises:
        InputError: If the channel is unusable, or there are no more snapshots than `options.healthy`.
    """
    directory = resolve_directory(options.input)
    rig = Rig.from_options(options.rig, directory)
    health = assess(directory, rig, date_order=options.date_order)
    curve = compute_index_curve(directory, rig, health.table, options.index, options.channel)
    notes = _list_notes(health, options.channel)
    if len(curve) <= options.healthy:
        problem = f"healthy={options.healthy} leaves none of the {len(curve)} snapshots to score. Lower it."
        raise InputError(" ".join([problem, *notes]))
    values = curve.value.to_numpy()
    onset_index = find_threshold_onset(values, options.healthy)
    metrics = {
        "onset": None if onset_index is None else int(curve.snapshot.iloc[onset_index]),
        "monotonicity": monotonicity(values, options.smoothing),
    }
    return IndexResult(curve, metrics, notes, is_simulated(directory))


def compute_input_fingerprint(options: IndexOptions, other_paths: Iterable[Path]) -> str:
    """Hash the names, sizes and modification times of the recordings, the rig's files and `other_paths`.

    The content is not hashed, because reading the recordings is most of the work of `score_index`.
    """
    directory = resolve_directory(options.input)
    rig = Rig.from_options(options.rig, directory)
    recording_paths = [file.path for file in iter_files(directory)] if directory.is_dir() else []
    paths = [*recording_paths, directory / RIG_FILE_NAME, *other_paths, *filter(None, [rig.speeds])]
    entries = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in paths if path.is_file()]
    return hashlib.sha256(ascii(entries).encode()).hexdigest()


def _list_notes(health: HealthAssessment, channel: int) -> list[str]:
    notes = []
    if len(health.exclusions):
        notes.append(f"Files that were excluded, in whole or in part: {health.exclusions['file'].nunique():,}.")
    issue_by_code = {
        issue.code: issue for issue in health.issues if issue.is_critical and issue.column in (None, channel)
    }
    return notes + [describe_issue(issue) for issue in issue_by_code.values()]
