"""`rul monitor`: find which bearings in a series of recordings are degrading, and their remaining life."""

import pandas as pd

from rul.cli.output import print_message, print_output_files, print_table
from rul.reports.bearing.monitoring import build_status_banner, describe_status, format_remaining_life, list_limitations
from rul.sources.datasets.simulated_bearing import is_simulated
from rul.workflows.monitor import MachineResult, MonitoringOptions, PlantResult, monitor_machines
from rul.workflows.runs.directory import RunDirectory

_PRINTED_EXCLUSION_COUNT = 20


def run_command(directory: RunDirectory) -> None:
    options = MonitoringOptions.from_mapping(directory.config)
    directory.validate()
    result = monitor_machines(options)
    with directory.stage_results() as staging_directory:
        result.write(staging_directory)

    if isinstance(result, PlantResult):
        _print_plant(result)
    else:
        _print_machine(result)
    print_output_files(directory)


def _print_plant(result: PlantResult) -> None:
    table = pd.DataFrame(result.rows).assign(life=[format_remaining_life(row) for row in result.rows])
    table = table[["machine", "status", "finding", "zone", "life", "action"]]
    print_table(table.dropna(axis=1, how="all"), result.is_simulated)


def _print_machine(result: MachineResult) -> None:
    health = result.health
    noun = "simulated snapshots" if is_simulated(result.directory) else "snapshots"
    print_message(f"{health.snapshot_count:,} {noun}, of which {health.processed_count:,} were new or changed.")
    for file, channel, reason in health.exclusions.head(_PRINTED_EXCLUSION_COUNT).itertuples(index=False):
        location = file if pd.isna(channel) else f"{file}, channel {channel}"
        print_message(f"Excluded {location}. {reason}")
    if len(health.exclusions) > _PRINTED_EXCLUSION_COUNT:
        print_message(f"The report lists {len(health.exclusions) - _PRINTED_EXCLUSION_COUNT:,} more exclusions.")
    for limitation in list_limitations(health):
        print_message(limitation)

    statuses = [advice.verdict for advice in result.advice]
    rows = [
        {"bearing": status.name, "status": status.status, "finding": describe_status(status)} for status in statuses
    ]
    print_table(pd.DataFrame(rows))
    if result.prognoses:
        from rul.reports.bearing.prognosis import build_remaining_life_table  # imports torch

        print_table(build_remaining_life_table(list(result.prognoses.values())))
    banner = build_status_banner(result.advice)
    print_message(f"{banner.heading}. {banner.reason}")
