"""`rul diagnose`: find the condition of the bearings in one recording, or in each of a directory."""

import pandas as pd

from rul.cli.output import print_message, print_output_files, print_table
from rul.monitoring.measurement.directory_inspection import DirectoryInspection
from rul.reports.bearing.diagnosis import build_channel_table, build_evidence_table, describe_finding, describe_location
from rul.reports.bearing.spectra import build_spectral_line_table
from rul.workflows.diagnose import DiagnosisOptions, DiagnosisResult, diagnose_recordings
from rul.workflows.runs.directory import RunDirectory


def run_command(directory: RunDirectory) -> None:
    options = DiagnosisOptions.from_mapping(directory.config)
    directory.validate()
    result = diagnose_recordings(options)
    with directory.stage_results() as staging_directory:
        result.write(staging_directory)

    if result.directory_inspection:
        _print_directory(result.directory_inspection)
    _print_recording(result)
    print_output_files(directory)


def _print_directory(inspection: DirectoryInspection) -> None:
    print_table(pd.DataFrame(inspection.recordings))
    for issue in inspection.exclusions:
        print_message(f"Excluded {describe_location(issue)}. {issue.message}")
    print_message(f"The worst recording is {inspection.worst_file.name}.")


def _print_recording(result: DiagnosisResult) -> None:
    summary = result.summary
    channel = result.inspection.worst_channel
    if channel.diagnosis.evidence:
        print_table(build_evidence_table(channel.diagnosis))
    if channel.lines:
        print_table(build_spectral_line_table(channel))
    print_table(build_channel_table(result.inspection))
    if summary["found_rpm"] is not None:
        print_message(f"The signal shows a speed of {summary['found_rpm']:,.0f} rpm.")
    for note in result.inspection.notes:
        print_message(note)
    finding = describe_finding(result.inspection, result.directory_inspection)
    disclaimer = " The recording is simulated." if summary["simulated"] else ""
    print_message(f"Condition: {summary['condition']}. Fault: {summary['fault']}. {finding}{disclaimer}")
