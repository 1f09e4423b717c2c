"""Predictions for units in service. Behind `rul predict`, and the `predict` methods of the Python interface."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeAlias, cast

import numpy as np
import pandas as pd
from pydantic import Field

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.io.results import write_csv
from rul.core.settings import Settings, load_default_config
from rul.core.verdict import Verdict
from rul.decisions.ranking import FleetRiskRanking, PredictionOptions
from rul.decisions.ranking_changes import compare_rankings
from rul.decisions.spares import build_spares_table
from rul.predictors.base import BasePredictor
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.trend import TrendPredictor
from rul.predictors.serialization.model_file import load_model
from rul.reports.life.ranking import build_changes_section, build_ranking_page
from rul.reports.page import Page, Section
from rul.sources.table import PATH_OPTIONS, ReaderOptions, read_inference_table
from rul.sources.table.inference.signal_reader import ThresholdOptions, read_signal
from rul.sources.table.inference.signal_screening import screen_signal

if TYPE_CHECKING:
    from rul.decisions.fleet_forecast import FleetForecast
    from rul.predictors.forecast.forecaster import Forecaster
    from rul.predictors.forecast.signal import SignalRepresentation

    SignalForecaster: TypeAlias = Forecaster[SignalRepresentation]
    TablePredictor: TypeAlias = LifePredictor | SignalForecaster

TableInput: TypeAlias = pd.DataFrame | str | Path

_MAX_CARD_COUNT = 2000  # bounds the size of the report


@dataclass(frozen=True)
class PredictionRequest:
    """The units to predict for, and the question about them.

    Attributes:
        histories: The readings of the units. None for a model that reads only logs.
        options: The horizons, the accepted risk and the date of the prediction.
        reader_options: Fields of `ReaderOptions` that override those of the training. Paths may be DataFrames.
        earlier: An earlier ranking, or its output directory, to compare with.
    """

    histories: TableInput | None
    options: PredictionOptions
    reader_options: Mapping[str, Any] = field(default_factory=dict)
    earlier: TableInput | None = None

    @classmethod
    def from_mapping(
        cls, histories: TableInput | None, options: Mapping[str, Any], earlier: TableInput | None = None
    ) -> Self:
        """Take the fields of `PredictionOptions` and `ReaderOptions` from `options`, and ignore its other keys."""
        reader_options = {name: value for name, value in options.items() if name in ReaderOptions.model_fields}
        return cls(histories, PredictionOptions.from_mapping(options), reader_options, earlier)


class CardOptions(Settings):
    """Which units get a card in the report: those named in `units`, and the first `curves` of the table."""

    config_name = "predict"

    curves: int = Field(ge=0, le=_MAX_CARD_COUNT)
    units: list[str]

    def select_units(self, dataset: Dataset, table: pd.DataFrame) -> list[int]:
        """Return their indices in `dataset.fleet`, which are the index of `table`."""
        return list(dict.fromkeys([*dataset.fleet.find_units(self.units), *table.index[: self.curves]]))


@dataclass(frozen=True)
class RankingResult:
    """The remaining lives of units in service.

    Attributes:
        dataset: The current life of each unit, as it was read.
        ranking: The predictions, the verdict and the notes.
        table: The rows of predictions.csv, most urgent first, indexed by unit index.
        removed_units: The units that only the earlier ranking has, or None if there is no earlier ranking.
    """

    dataset: Dataset
    ranking: FleetRiskRanking
    table: pd.DataFrame
    removed_units: list[str] | None = None

    @cached_property
    def spares(self) -> pd.DataFrame:
        """The rows of spares.csv."""
        return build_spares_table(self.ranking)

    @cached_property
    def changes_section(self) -> Section | None:
        """The changes since the earlier ranking."""
        if self.removed_units is None:
            return None
        return build_changes_section(self.table.loc[self.ranking.in_service_table.index], self.removed_units)

    def build_page(self, card_options: CardOptions) -> Page:
        ranking = self.ranking
        units = np.array(card_options.select_units(self.dataset, ranking.in_service_table), np.int64)
        if not isinstance(ranking.model, TrendPredictor):
            return build_ranking_page(ranking, self.dataset, units, self.spares, self.changes_section)
        from rul.reports.life.trend import add_trend_section  # imports matplotlib, which the cards do not need

        page = build_ranking_page(ranking, self.dataset, units[:0], self.spares, self.changes_section)
        return add_trend_section(page, ranking.model, ranking.fleet, units)

    def write_tables(self, output_directory: Path) -> None:
        write_csv(self.table, output_directory / "predictions.csv")
        write_csv(self.spares, output_directory / "spares.csv")


@dataclass(frozen=True)
class ForecastResult:
    """The forecast of a signal for units in service. `forecast.table` has the rows of predictions.csv."""

    dataset: Dataset
    forecast: "FleetForecast"
    verdict: Verdict

    def build_page(self, card_options: CardOptions) -> Page:
        from rul.reports.forecast.fleet import build_fleet_forecast_page  # imports matplotlib

        units = card_options.select_units(self.dataset, self.forecast.at_horizon)
        return build_fleet_forecast_page(self.forecast, self.dataset, units, self.verdict)

    def write_tables(self, output_directory: Path) -> None:
        write_csv(self.forecast.table, output_directory / "predictions.csv")


def predict_lives(predictor: LifePredictor, request: PredictionRequest) -> RankingResult:
    """Rank the units of `request` by their risk of failure, with a trained life model."""
    dataset = read_lives(predictor, request).select_latest_lives()
    return _rank_units(predictor, replace(dataset, fleet=predictor.infer_fleet_rate(dataset.fleet)), request)


def predict_trend(threshold: ThresholdOptions, request: PredictionRequest) -> RankingResult:
    """Rank the units of `request` by the time until their signal reaches `threshold`, without training."""
    dataset = read_trend_lives(threshold, request).select_latest_lives()
    return _rank_units(TrendPredictor(dataset), dataset, request)


def predict_signal(forecaster: "SignalForecaster", request: PredictionRequest) -> ForecastResult:
    """Forecast the signal of each unit of `request`, with a forecaster that was trained on a table.

    Raises:
        InputError: If `request` has several horizons, or an option that applies only to lives.
    """
    from rul.decisions.fleet_forecast import FleetForecast  # imports the forecasters, which life models omit

    defaults = load_default_config("predict")
    life_options = {"risk": request.options.risk, "periods": request.options.periods, "earlier": request.earlier}
    for name, value in life_options.items():
        if value != defaults[name]:
            raise InputError(f"{name} does nothing for a forecaster, which gives a signal and no life. Leave it out.")
    horizons = request.options.horizon
    if len(horizons) > 1:
        raise InputError("Give a forecaster one horizon. Its forecast has every step up to that.")
    dataset = read_signal_lives(forecaster, request).select_latest_lives()
    forecast = FleetForecast(forecaster, dataset.fleet, horizons[0] if horizons else None, dataset.issues)
    return ForecastResult(dataset, forecast, forecaster.verdict)


def load_table_predictor(run: str | Path, allow: str | Collection[str] | None = None) -> "TablePredictor":
    """Load the life model or signal forecaster of `run`. `allow` names the packages whose code it may use.

    Raises:
        InputError: If `run` has no valid model file, or holds a model of bearing recordings.
    """
    predictor = load_model(run, allow)
    if predictor.task not in ("life", "signal"):
        raise InputError(f"{run} holds a model of bearing health. Use it with `rul monitor ... run={run}`.")
    return cast("TablePredictor", predictor)


def read_lives(predictor: LifePredictor, request: PredictionRequest) -> Dataset:
    """Read all lives of each unit for a life model, split at the logged and the detected repairs."""
    dataset = screen_signal(_read_table(predictor, request), checks_sensor=False)
    fleet, notes = predictor.prepare_inputs(predictor.align_columns(dataset.fleet))
    return replace(dataset, fleet=fleet, notes=dataset.notes + notes)


def read_trend_lives(threshold: ThresholdOptions, request: PredictionRequest) -> Dataset:
    """Read all lives of each unit, with only the signal that `threshold` names."""
    return read_signal(request.histories, threshold, request.options.as_of, **request.reader_options)


def read_signal_lives(forecaster: BasePredictor, request: PredictionRequest) -> Dataset:
    """Read all lives of each unit, with only the signal of `forecaster`."""
    return screen_signal(_read_table(forecaster, request), checks_sensor=True)


def _read_table(predictor: BasePredictor, request: PredictionRequest) -> Dataset:
    options = request.reader_options
    log_option_names = [name for name, value in options.items() if "event" in name and name != "events" and value]
    if log_option_names and all(options.get(name) is None for name in PATH_OPTIONS):
        raise InputError(f"{log_option_names[0]} does nothing without a log. Give one with events=...")
    schema = predictor.metadata.table_schema
    return read_inference_table(request.histories, schema, as_of=request.options.as_of, **options)


def _rank_units(predictor: LifePredictor, dataset: Dataset, request: PredictionRequest) -> RankingResult:
    ranking = FleetRiskRanking(predictor, dataset.fleet, request.options, dataset.issues)
    if request.earlier is None:
        return RankingResult(dataset, ranking, ranking.table)
    return RankingResult(dataset, ranking, *compare_rankings(ranking, request.earlier))
