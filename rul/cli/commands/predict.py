"""`rul predict`: rank units in service by risk, or forecast their signal."""

from typing import Any

from rul.cli.output import print_message, print_output_files, print_table
from rul.core.errors import InputError
from rul.predictors.life.base import LifePredictor
from rul.reports.life.ranking import format_ranking_table, format_spares_table
from rul.reports.page import Page
from rul.sources.table.inference.signal_reader import ThresholdOptions
from rul.workflows.predict import (
    CardOptions,
    ForecastResult,
    PredictionRequest,
    RankingResult,
    load_table_predictor,
    predict_lives,
    predict_signal,
    predict_trend,
)
from rul.workflows.runs.directory import RunDirectory

_PRINTED_UNIT_COUNT = 10


def run_command(directory: RunDirectory) -> None:
    directory.validate()
    card_options = CardOptions.from_mapping(directory.config)
    result = _run_workflow(directory.config)
    page = result.build_page(card_options)
    with directory.stage_results() as staging_directory:
        result.write_tables(staging_directory)
        page.write(staging_directory / "report.html")

    if isinstance(result, RankingResult):
        _print_ranking(result, page)
    else:
        _print_forecast(result, page)
    print_output_files(directory)


def _run_workflow(config: dict[str, Any]) -> RankingResult | ForecastResult:
    histories, earlier = (None if config[key] is None else str(config[key]) for key in ("input", "earlier"))
    request = PredictionRequest.from_mapping(histories, config, earlier)
    threshold_options = {name: config[name] for name in ThresholdOptions.model_fields if config[name] is not None}
    if config["run"] is None:
        if not threshold_options:
            raise InputError("rul predict needs run=..., or else unit=, time=, signal= and limit=...")
        return predict_trend(ThresholdOptions(**threshold_options), request)
    if threshold_options:
        name = next(iter(threshold_options))
        raise InputError(f"{name} does nothing with a run, which has its own. Leave one of them out.")
    predictor = load_table_predictor(str(config["run"]), config["allow"])
    if isinstance(predictor, LifePredictor):
        return predict_lives(predictor, request)
    return predict_signal(predictor, request)


def _print_ranking(result: RankingResult, page: Page) -> None:
    ranking = result.ranking
    for message in (str(ranking.verdict), *result.dataset.notes, *ranking.notes):
        print_message(message)
    print_table(format_ranking_table(ranking, _PRINTED_UNIT_COUNT), page.simulated)
    table = ranking.in_service_table
    if len(table) > _PRINTED_UNIT_COUNT:
        noun = "rows" if "count" in table else "units"
        print_message(f"These are the {_PRINTED_UNIT_COUNT} most urgent of {len(table):,} {noun}.")
    unreliable_rows = table[table.unreliable == 1]
    if len(unreliable_rows):
        first = unreliable_rows.iloc[0]
        unreliable_count = int(ranking.compute_weighted_sum(table.unreliable))
        print_message(f"Unreliable predictions: {unreliable_count:,}, such as unit {first.unit} ({first.warning}).")
    if result.changes_section:
        print_message(str(result.changes_section.blocks[0]))
    print_table(format_spares_table(result.spares, result.dataset.fleet.time_unit))


def _print_forecast(result: ForecastResult, page: Page) -> None:
    from rul.reports.forecast.fleet import build_fleet_forecast_table  # imports matplotlib

    for message in (str(result.verdict), *result.dataset.notes, page.introduction):
        print_message(message)
    print_table(build_fleet_forecast_table(result.forecast, _PRINTED_UNIT_COUNT), page.simulated)
    table = result.forecast.at_horizon
    if len(table) > _PRINTED_UNIT_COUNT:
        print_message(
            f"These are the first {_PRINTED_UNIT_COUNT} of {len(table):,} units. "
            f"Unreliable forecasts: {table.unreliable.sum():,}."
        )
