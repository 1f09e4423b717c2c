"""`rul index`: score one health index by its onset and monotonicity."""

import pandas as pd

from rul.cli.output import print_message, print_output_files, print_table
from rul.workflows.index import IndexOptions, compute_input_fingerprint, score_index
from rul.workflows.runs.directory import RunDirectory


def run_command(directory: RunDirectory) -> None:
    options = IndexOptions.from_mapping(directory.config)
    fingerprint = compute_input_fingerprint(options, directory.list_input_paths())
    if directory.has_reusable_run(fingerprint):
        print_message(f"{directory.path} is finished already.")
        return
    directory.validate()
    result = score_index(options)
    with directory.stage_results(fingerprint) as staging_directory:
        result.write(staging_directory)

    for note in result.notes:
        print_message(note)
    row = {"index": options.index, "channel": options.channel, **result.metrics}
    print_table(pd.DataFrame([row]), result.is_simulated)
    print_output_files(directory)
