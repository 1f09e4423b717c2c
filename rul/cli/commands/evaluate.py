"""`rul evaluate`: score a trained model on its own or on other data."""

from rul.cli.output import print_evaluation, print_message, print_output_files, print_table
from rul.evaluation.policy import ReplacementPolicy
from rul.predictors.serialization.model_file import load_model
from rul.reports.life.policy import build_policy_table
from rul.workflows.evaluate import EvaluationOptions, evaluate_predictor
from rul.workflows.runs.directory import RunDirectory


def run_command(directory: RunDirectory) -> None:
    config = directory.config
    options = EvaluationOptions.from_mapping(config | {"policy": ReplacementPolicy.from_mapping(config)})
    directory.validate()
    report = evaluate_predictor(load_model(str(config["run"]), options.allow), options)
    with directory.stage_results() as staging_directory:
        report.write(staging_directory)

    print_evaluation(report)
    for note in report.notes:
        print_message(note)
    if policy_metrics := report.metrics.get("policy"):
        print_table(build_policy_table(policy_metrics, report.result.details.dataset.fleet.time_unit))
        print_message(f"Saving over the best fixed age: {policy_metrics['model']['saving']:.1%}")
    print_output_files(directory)
