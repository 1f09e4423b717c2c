"""Fault diagnosis of one recording, or of each recording in a directory. Behind `rul diagnose`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pandas as pd
from pydantic import Field

from rul.core.io.results import write_json
from rul.core.settings import Settings
from rul.monitoring.measurement.directory_inspection import DirectoryInspection, inspect_directory
from rul.monitoring.measurement.inspection import FileInspection, inspect_recording
from rul.reports.bearing.diagnosis import (
    build_channel_table,
    build_diagnosis_page,
    build_directory_page,
    describe_location,
)
from rul.sources.datasets.named_recordings import resolve_file
from rul.sources.datasets.simulated_bearing import is_simulated
from rul.sources.rig import Rig
from rul.vibration.deconvolution.convolution import DEFAULT_FILTER_LENGTH
from rul.vibration.deconvolution.cyclostationary import Deconvolution

_SECONDS_PER_MINUTE = 60


class DiagnosisOptions(Settings):
    """The options of `rul diagnose`, as conf/diagnose.yaml describes them."""

    config_name = "diagnose"

    input: str
    rig: dict[str, Any] = Field(default_factory=dict)
    filter_length: Annotated[int, Field(ge=2, le=1000)] | Literal["auto"] | None


@dataclass(frozen=True)
class DiagnosisResult:
    """The outcome of `diagnose_recordings`.

    Attributes:
        inspection: The recording or, for a directory, its worst recording.
        deconvolution: The filtered signal of that recording's worst channel.
        directory_inspection: All recordings of a directory. None for a single recording.
    """

    inspection: FileInspection
    deconvolution: Deconvolution
    directory_inspection: DirectoryInspection | None

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of summary.json."""
        summary = _summarize_recording(self.inspection) | {"filter_length": len(self.deconvolution.filter)}
        if self.directory_inspection:
            summary |= _summarize_directory(self.directory_inspection)
        return summary

    def write(self, output_directory: Path) -> None:
        """Write summary.json and report.html."""
        page = build_diagnosis_page(self.inspection, self.deconvolution, self.directory_inspection)
        if self.directory_inspection:
            page = build_directory_page(self.directory_inspection, page)
        write_json(self.summary, output_directory / "summary.json")
        page.write(output_directory / "report.html")


def diagnose_recordings(options: DiagnosisOptions) -> DiagnosisResult:
    """Find the condition and the fault of the bearings in `options.input`, a file or a directory.

    Raises:
        InputError: If the rig is incomplete, or no recording has a usable channel.
    """
    path = resolve_file(options.input)
    if path.is_dir():
        directory_inspection = inspect_directory(path, options.rig)
        inspection = directory_inspection.worst_file
    else:
        directory_inspection = None
        inspection = inspect_recording(path, Rig.from_options(options.rig, path.parent))
    deconvolution = inspection.deconvolve_worst_channel(options.filter_length or DEFAULT_FILTER_LENGTH)
    return DiagnosisResult(inspection, deconvolution, directory_inspection)


def _summarize_directory(inspection: DirectoryInspection) -> dict[str, Any]:
    return {
        "condition": inspection.condition,
        "recordings": pd.DataFrame(inspection.recordings).to_dict("records"),
        "left_out": [{"file": describe_location(issue), "reason": issue.message} for issue in inspection.exclusions],
        "issues": [issue.to_dict() for issue in inspection.issues],
    }


def _summarize_recording(inspection: FileInspection) -> dict[str, Any]:
    channel = inspection.worst_channel
    diagnosis = channel.diagnosis
    return {
        "condition": inspection.condition,
        "probability": diagnosis.probability,
        "fault": diagnosis.fault,
        "faults": list(diagnosis.faults),
        "file": inspection.name,
        "bearing": channel.bearing_name,
        "channel": channel.number,
        "sample_rate": channel.sample_rate,
        "rpm": inspection.rpm,
        "found_rpm": _SECONDS_PER_MINUTE * diagnosis.shaft_frequency if diagnosis.speed_found else None,
        "unit": channel.unit,
        **channel.levels,
        "zone": channel.zone,
        "over_limit": list(channel.exceeded_limits),
        "lines": [asdict(line) for line in channel.lines],
        "evidence": {fault: asdict(evidence) for fault, evidence in diagnosis.evidence.items()},
        "repeats": [asdict(order) for order in diagnosis.repeats],
        "channels": build_channel_table(inspection).to_dict("records"),
        "notes": inspection.notes,
        "issues": [issue.to_dict() for issue in inspection.issues],
        "simulated": is_simulated(inspection.path),
    }
