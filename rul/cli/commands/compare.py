"""`rul compare`: summarize a directory of runs as a table and a figure."""

from rul.cli.output import print_message, print_output_files, print_table
from rul.workflows.compare import ComparisonOptions, compare_runs
from rul.workflows.runs.directory import RunDirectory


def run_command(directory: RunDirectory) -> None:
    directory.validate()
    result = compare_runs(ComparisonOptions.from_mapping(directory.config))
    with directory.stage_results() as staging_directory:
        result.write(staging_directory)

    print_table(result.formatted_summary, result.is_simulated)
    if result.transfer_matrix is not None:
        print_message(result.matrix_caption)
        print_table(result.transfer_matrix)
    for note in result.notes:
        print_message(note)
    print_output_files(directory)
