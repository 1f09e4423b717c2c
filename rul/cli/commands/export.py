"""`rul export`: write a model as ONNX."""

from rul.cli.output import print_message, print_output_files
from rul.workflows.export import ONNX_FILE_NAME, ExportOptions, export_model
from rul.workflows.runs.directory import RunDirectory


def run_command(directory: RunDirectory) -> None:
    result = export_model(ExportOptions.from_mapping(directory.config))
    if result.is_model_of(directory.path):
        staging = directory.stage_addition(ONNX_FILE_NAME)
    else:
        directory.validate()
        staging = directory.stage_results()
    with staging as staging_directory:
        result.write(staging_directory)

    print_message(f"Inputs, for one unit, as float64: age (rows) in {result.time_unit}, and readings (rows, columns).")
    print_message(f"Columns: {', '.join(result.columns)}")
    print_message("Outputs, for each row: rul, lower, upper.")
    print_output_files(directory)
