"""Monitoring a series of recordings: each bearing's status, onset, fault and remaining life. Behind `rul monitor`."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd
from pydantic import Field, PositiveFloat, PositiveInt

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.core.io.results import write_csv, write_json
from rul.core.settings import Settings
from rul.monitoring.advice import MaintenanceAdvice, build_advice
from rul.monitoring.health import HealthAssessment, assess
from rul.monitoring.series.excluded_files import check_loose_files
from rul.monitoring.series.file_dates import NameDateOrder
from rul.monitoring.series.issue_codes import SeriesIssueCode
from rul.monitoring.series.open_issues import describe_issue
from rul.monitoring.series.snapshots import list_machines
from rul.monitoring.verdict import BearingStatus, judge
from rul.reports.bearing.monitoring import build_machines_page, build_monitoring_page, describe_status, list_limitations
from rul.sources.datasets.named_recordings import resolve_directory
from rul.sources.datasets.simulated_bearing import is_simulated
from rul.sources.rig import Rig
from rul.vibration.severity import ZONE_BOUNDARIES_MM_S

if TYPE_CHECKING:  # these import torch, which is needed only for a remaining life
    from rul.decisions.prognosis import Prognosis
    from rul.predictors.base import BasePredictor

_LOOSE_FILES_NAME = "(other files)"
_LIFE_KEYS = ("rul", "lower", "upper")


class MonitoringOptions(Settings):
    """The options of `rul monitor`, as conf/monitor.yaml describes them."""

    config_name = "monitor"

    input: str
    rig: dict[str, Any] = Field(default_factory=dict)
    workers: PositiveInt | None
    cache: Path | None
    date_order: NameDateOrder | None
    changes: Any  # validated against the recordings
    limit: PositiveFloat | None
    run: str | None
    allow: str | list[str] | None
    failure_level: PositiveFloat | None


@dataclass(frozen=True)
class MachineResult:
    """The state of one machine.

    Attributes:
        directory: The directory of its recordings.
        rig: Its sensors and bearings.
        health: The health table, and the files that were excluded from it.
        advice: The status and the recommended action for each bearing.
        prognoses: The remaining life by bearing name. Empty without a trained model or a threshold.
    """

    directory: Path
    rig: Rig
    health: HealthAssessment
    advice: list[MaintenanceAdvice]
    prognoses: "dict[str, Prognosis]"

    @property
    def bearing_issues(self) -> list[DataQualityIssue]:
        """The distinct issues that affect the status of a bearing."""
        return list(dict.fromkeys(issue for advice in self.advice for issue in advice.verdict.issues))

    @property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        return {
            "bearings": [self._summarize_bearing(advice) for advice in self.advice],
            "snapshots": self.health.snapshot_count,
            "processed": self.health.processed_count,
            "left_out": self.health.exclusions.to_dict("records"),
            "issues": _serialize_issues(dict.fromkeys([*self.bearing_issues, *self.health.issues])),
            "notes": list_limitations(self.health),
            "simulated": is_simulated(self.directory),
        }

    def get_life(self, bearing_name: str) -> dict[str, Any]:
        """Return a bearing's `rul`, `lower` and `upper`, each possibly None, and the `reason` if there is none."""
        return self.prognoses[bearing_name].summary if self.prognoses else dict.fromkeys((*_LIFE_KEYS, "reason"))

    def write(self, output_directory: Path) -> None:
        """Write health.csv, summary.json and report.html."""
        sections = []
        if self.prognoses:
            from rul.reports.bearing.prognosis import build_remaining_life_section

            sections.append(build_remaining_life_section(list(self.prognoses.values())))
        write_csv(self.health.table, output_directory / "health.csv")
        write_json(self.summary, output_directory / "summary.json")
        page = build_monitoring_page(self.directory, self.rig, self.health, self.advice, sections)
        page.write(output_directory / "report.html")

    def _summarize_bearing(self, advice: MaintenanceAdvice) -> dict[str, Any]:
        status = advice.verdict
        life = self.get_life(status.name)
        return {
            **asdict(status),
            **life,
            "reason": " ".join(filter(None, (status.reason, life["reason"]))) or None,
            "issues": _serialize_issues(status.issues),
            "velocity": advice.velocity,
            "zone": advice.zone,
            "action": advice.action,
        }


@dataclass(frozen=True)
class PlantResult:
    """The state of several machines, each in its own subdirectory.

    Attributes:
        directory: The parent directory.
        machines: The results of the machines that could be read.
        rows: One row for each machine, most urgent first. An unreadable machine has the status `unknown`.
        loose_file_issues: The issues of files that belong to no machine.
        is_simulated: Whether any machine's recordings are simulated.
    """

    directory: Path
    machines: list[MachineResult]
    rows: list[dict[str, Any]]
    loose_file_issues: list[DataQualityIssue]
    is_simulated: bool

    def write(self, output_directory: Path) -> None:
        """Write machines.csv, summary.json and report.html, and each machine's results below machines/."""
        for machine in self.machines:
            machine_directory = output_directory / "machines" / machine.directory.name
            machine_directory.mkdir(parents=True)
            machine.write(machine_directory)
        issue_codes = [" ".join(dict.fromkeys(issue["code"] for issue in row["issues"])) for row in self.rows]
        write_csv(pd.DataFrame(self.rows).assign(issues=issue_codes), output_directory / "machines.csv")
        issues = _serialize_issues(self.loose_file_issues)
        summary = {"machines": self.rows, "issues": issues, "simulated": self.is_simulated}
        write_json(summary, output_directory / "summary.json")
        build_machines_page(self.directory, self.rows, self.is_simulated).write(output_directory / "report.html")


class _MachineRow(NamedTuple):
    urgency_key: tuple[bool, int, float, float]  # `MaintenanceAdvice.urgency_key`
    values: dict[str, Any]


def monitor_machines(options: MonitoringOptions) -> MachineResult | PlantResult:
    """Assess the recordings in `options.input`: those of one machine, or one subdirectory for each machine.

    Raises:
        InputError: If the options conflict, or no machine can be read.
    """
    predictor = _load_predictor(options)  # first, so that a wrong model fails before the recordings are measured
    directory = resolve_directory(options.input)
    if machine_directories := list_machines(directory, options.date_order):
        return _assess_plant(directory, machine_directories, options, predictor)
    return _assess_machine(directory, options, predictor, options.changes)


def _load_predictor(options: MonitoringOptions) -> "BasePredictor | None":
    if not options.run:
        if options.failure_level:
            raise InputError("failure_level needs a trained forecaster: give run=... too.")
        return None
    if options.limit:
        raise InputError("limit gives a life without a trained model. Give either limit=... or run=...")
    from rul.decisions.prognosis import validate_bearing_model
    from rul.predictors.serialization.model_file import load_model

    predictor = load_model(options.run, options.allow)
    validate_bearing_model(predictor, options.failure_level)
    return predictor


def _assess_machine(
    directory: Path, options: MonitoringOptions, predictor: "BasePredictor | None", changes: Any
) -> MachineResult:
    rig = Rig.from_options(options.rig, directory, resolve_directory(options.input))
    if options.limit:  # a bearing above the limit must not be healthy
        rig = rig.model_copy(update={"rms_alarm": min(options.limit, rig.rms_alarm or options.limit)})
    changes = () if changes is None else changes
    health = assess(directory, rig, options.workers, options.cache, changes, options.date_order)
    statuses = judge(health.table)
    prognoses = []
    if predictor is not None:
        from rul.decisions.prognosis import compute_prognoses

        prognoses = compute_prognoses(predictor, health.table, statuses, is_simulated(directory), options.failure_level)
    elif threshold := _get_threshold(options, rig):
        from rul.decisions.threshold_prognosis import compute_threshold_prognoses

        prognoses = compute_threshold_prognoses(health.table, statuses, *threshold)
    lower_bounds = {prognosis.name: prognosis.summary["lower"] for prognosis in prognoses}
    advice = build_advice(health.table, statuses, lower_bounds)
    return MachineResult(directory, rig, health, advice, {prognosis.name: prognosis for prognosis in prognoses})


def _get_threshold(options: MonitoringOptions, rig: Rig) -> tuple[str, float] | None:
    """Return the column of the health table and the value that define failure: `limit`, or else ISO zone D."""
    if options.limit:
        return "rms", options.limit
    return ("velocity", ZONE_BOUNDARIES_MM_S[rig.machine_class][-1]) if rig.machine_class else None


def _assess_plant(
    directory: Path, machine_directories: list[Path], options: MonitoringOptions, predictor: "BasePredictor | None"
) -> PlantResult:
    loose_file_issues = check_loose_files(directory, options.rig.get("speeds"))
    changes_by_machine = _parse_changes(options.changes, [path.name for path in machine_directories])
    machines = []
    rows = []
    for path in machine_directories:
        try:
            machine = _assess_machine(path, options, predictor, changes_by_machine.get(path.name))
        except (InputError, OSError) as error:
            issue = DataQualityIssue(SeriesIssueCode.UNREADABLE_MACHINE, Severity.CRITICAL, value=str(error))
            rows.append(_build_unknown_row(path.name, [issue]))
        else:
            machines.append(machine)
            worst = min(machine.advice, key=lambda advice: advice.urgency_key)
            rows.append(_build_row(path.name, worst, machine.get_life(worst.verdict.name), machine.bearing_issues))
    if not machines:
        raise InputError("No machine can be assessed. {machine}: {finding}".format(**rows[0].values))
    if critical_issues := [issue for issue in loose_file_issues if issue.is_critical]:
        rows.append(_build_unknown_row(_LOOSE_FILES_NAME, critical_issues))
    sorted_rows = [row.values for row in sorted(rows, key=lambda row: row.urgency_key)]
    return PlantResult(directory, machines, sorted_rows, loose_file_issues, any(map(is_simulated, machine_directories)))


def _parse_changes(changes: object, machine_names: list[str]) -> dict[str, Any]:
    changes = changes or {}
    if not isinstance(changes, dict) or not set(map(str, changes)) <= set(machine_names):
        example = f"changes={{{machine_names[0]}:[2024-03-01]}}"
        raise InputError(f"Give changes by machine, as in {example}. The machines: {', '.join(machine_names)}.")
    return {str(name): dates for name, dates in changes.items()}


def _build_row(
    machine_name: str, advice: MaintenanceAdvice, life: dict[str, Any], issues: list[DataQualityIssue]
) -> _MachineRow:
    status = advice.verdict
    values = {
        "machine": machine_name,
        "status": status.status,
        "bearing": status.name,
        "fault": status.fault,
        "finding": describe_status(status),
        "velocity": advice.velocity,
        "zone": advice.zone,
        **{key: life.get(key) for key in _LIFE_KEYS},
        "action": advice.action,
        "issues": _serialize_issues(issues),
    }
    return _MachineRow(advice.urgency_key, values)


def _build_unknown_row(machine_name: str, issues: list[DataQualityIssue]) -> _MachineRow:
    """Return the row of a machine that has no results because of `issues`."""
    row = _build_row(machine_name, MaintenanceAdvice(BearingStatus("", "unknown")), {}, issues)
    row.values.update(bearing=None, finding=describe_issue(issues[0]), action="Correct the input, and run again.")
    return row


def _serialize_issues(issues: Iterable[DataQualityIssue]) -> list[dict[str, Any]]:
    return [issue.to_dict() for issue in issues]
