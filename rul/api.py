"""The Python interface: `fit`, `load` and `trend`, and the objects that they return.

It only translates keyword arguments for `rul.workflows`, which the command line calls too. In every method,
`histories` is a DataFrame, a file, a directory or a glob, and `reading` has the options of `rul predict` that say how
to read it, such as `unit`, `time`, `events` and `as_of`. Invalid input or options raise `InputError`.
"""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import pandas as pd

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.formatting import format_duration
from rul.core.instantiation import TARGET_KEY, resolve_class
from rul.core.settings import Settings, load_default_config
from rul.core.verdict import PRETRAINED_ONLY, Verdict
from rul.decisions.life_curves import predict_curves
from rul.decisions.ranking import PredictionOptions
from rul.predictors.base import BasePredictor
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.trend import TrendPredictor
from rul.predictors.life_data.tables import LifeDataAnalysis
from rul.sources.table import PATH_OPTIONS, ReaderOptions, Table
from rul.sources.table.inference.signal_reader import ThresholdOptions
from rul.workflows.predict import (
    ForecastResult,
    PredictionRequest,
    RankingResult,
    TableInput,
    load_table_predictor,
    predict_lives,
    predict_signal,
    predict_trend,
    read_lives,
    read_signal_lives,
    read_trend_lives,
)
from rul.workflows.runs.saving import save_predictor

if TYPE_CHECKING:  # matplotlib, torchmetrics and Lightning are imported only by the methods that need them
    from matplotlib.figure import Figure

    from rul.reports.evaluation import EvaluationReport
    from rul.workflows.predict import SignalForecaster

_TABLE_MODEL_NAMES = (
    *("auto", "trees", "weibull", "life_distribution", "history_rnn", "bigru_ivbi"),
    *("hinn", "lstm", "cnn", "svm", "persistence", "drift"),
)
_DEFAULT_PLOT_UNIT_COUNT = 4


class _TrainedModel:
    """The methods that `Predictor` and `Forecaster` share. `model` is the underlying torch module."""

    model: BasePredictor

    @property
    def verdict(self) -> Verdict:
        """Whether to use the model. Its `name` is that in metrics.json, and its text includes the reason."""
        return self.model.verdict

    def save(self, run: str | Path, overwrite: bool = False) -> Path:
        """Write model.pt into the directory `run`, for `rul.load` and `run=`, and return its path.

        With `overwrite`, a model that was saved there is replaced. The results of a command never are.
        """
        return save_predictor(self.model, run, overwrite)

    def _evaluate(self, histories: TableInput | None, options: Mapping[str, Any]) -> "EvaluationReport":
        from rul.evaluation.policy import ReplacementPolicy
        from rul.workflows.evaluate import EvaluationOptions, evaluate_predictor

        evaluation_options = EvaluationOptions(
            data=_build_data_options(histories, options, Table),
            horizon=options.get("horizon"),
            allow=None,
            policy=ReplacementPolicy.from_mapping(options),
            inherits_path=False,  # `histories=None` means that the logs are all the data
        )
        return evaluate_predictor(self.model, evaluation_options)


class _LifeRanker:
    """The methods that `Predictor` and `Trend` share."""

    def predict(
        self, histories: TableInput | None = None, earlier: TableInput | None = None, **options: Any
    ) -> pd.DataFrame:
        """Return one row for each unit, most urgent first, as in predictions.csv.

        Args:
            histories: The readings of the units in service.
            earlier: An earlier result, or the output directory of `rul predict`, to compare with.
            **options: `horizon`, `risk`, and those of `reading`.
        """
        _reject_unknown_options(options, PredictionOptions, ReaderOptions)
        return self._rank_units(histories, options, earlier).table.reset_index(drop=True)

    def spares(self, histories: TableInput | None = None, **options: Any) -> pd.DataFrame:
        """Return the expected failure count in each of `periods` horizons. It takes the `options` of `predict`."""
        _reject_unknown_options(options, PredictionOptions, ReaderOptions)
        return self._rank_units(histories, options).spares

    def _rank_units(
        self, histories: TableInput | None, options: Mapping[str, Any], earlier: TableInput | None = None
    ) -> RankingResult:
        raise NotImplementedError


class Predictor(_TrainedModel, _LifeRanker):
    """A trained remaining-life model. Its `histories` need the columns that it was trained on."""

    model: LifePredictor

    def __init__(self, model: LifePredictor) -> None:
        self.model = model

    def __repr__(self) -> str:
        metadata = self.model.metadata
        return "\n".join([f"{metadata.name}, trained on {metadata.trained_on}. {self.verdict}", *self.model.notes])

    @property
    def distributions(self) -> pd.DataFrame:
        """The families fitted to the training lifetimes, the selected one first: parameters, lives and their bounds."""
        return self._get_life_data().build_family_table()

    def estimate_lives(self, use: Mapping[str, float] | None = None) -> pd.DataFrame:
        """Return B10, median, mean life and acceleration factor at the condition `use` and each tested stress level."""
        return self._get_life_data().build_level_table(use)

    def plot_probability(self, use: Mapping[str, float] | None = None) -> "Figure":
        """Return the probability plot of the training lifetimes, with a further line for the condition `use`."""
        from rul.reports.life_data.probability_plot import plot_probability

        return plot_probability(self._get_life_data(), use)

    def read(self, histories: TableInput | None, as_of: object = None, **reading: Any) -> Dataset:
        """Return the current life of each unit, as the model receives it."""
        return read_lives(self.model, _build_read_request(histories, as_of=as_of, **reading)).select_latest_lives()

    def curves(self, histories: TableInput | None = None, **reading: Any) -> pd.DataFrame:
        """Return the remaining life and its interval at every row, each from that row and the earlier ones."""
        return predict_curves(self.model, read_lives(self.model, _build_read_request(histories, **reading)).fleet)

    def plot(self, histories: TableInput, units: Sequence[object] | None = None, **reading: Any) -> "Figure":
        """Plot the curves of the named `units`, or of the four most urgent."""
        from rul.reports.life.figures import plot_life_curves

        if units is None:
            result = predict_lives(self.model, _build_read_request(histories, **reading))
            fleet = result.dataset.fleet.select_units(result.table.index[:_DEFAULT_PLOT_UNIT_COUNT].to_numpy())
        else:
            fleet = self.read(histories, **reading).fleet
            fleet = fleet.select_units(fleet.find_units([str(unit) for unit in units]))
        return plot_life_curves(fleet, self.model.predict(fleet), range(len(fleet)))

    def evaluate(self, histories: TableInput | None = None, **options: Any) -> "EvaluationReport":
        """Score the model on the units that it was not trained on.

        `options` are the table options of `fit`, `horizon`, and the replacement policy options of `rul evaluate`.
        """
        from rul.evaluation.policy import ReplacementPolicy

        _reject_unknown_options(options, Table, ReplacementPolicy, extra_names=["horizon"])
        return self._evaluate(histories, options)

    def _rank_units(
        self, histories: TableInput | None, options: Mapping[str, Any], earlier: TableInput | None = None
    ) -> RankingResult:
        return predict_lives(self.model, PredictionRequest.from_mapping(histories, options, earlier))

    def _get_life_data(self) -> LifeDataAnalysis:
        life_data = self.model.life_data
        if not life_data.analysis_by_part:
            raise InputError("This model stores no lifetimes. Train it again on a table.")
        if not life_data.estimable_parts:
            raise InputError(str(next(iter(life_data.analysis_by_part.values())).estimation_error))
        return life_data


class Trend(_LifeRanker):
    """Predicts the time until a signal reaches a threshold, with a pretrained network. Made by `rul.trend`.

    The `reading` options of a method override those that were given to `rul.trend`.
    """

    verdict = PRETRAINED_ONLY

    def __init__(self, threshold: ThresholdOptions, reader_options: Mapping[str, Any]) -> None:
        self.threshold = threshold
        self.reader_options = dict(reader_options)

    def __repr__(self) -> str:
        return f'The time until "{self.threshold.signal}" reaches {self.threshold.limit:g}. {self.verdict}'

    def read(self, histories: TableInput | None, as_of: object = None, **reading: Any) -> Dataset:
        """Return the current life of each unit, as the network receives it."""
        return self._read_lives(histories, as_of=as_of, **reading).select_latest_lives()

    def curves(self, histories: TableInput, **reading: Any) -> pd.DataFrame:
        """Return the remaining life and its interval at every row, each from that row and the earlier ones."""
        dataset = self._read_lives(histories, **reading)
        return predict_curves(TrendPredictor(dataset), dataset.fleet)

    def plot(self, histories: TableInput, units: Sequence[object] | None = None, **reading: Any) -> "Figure":
        """Plot the signals and projected paths of the named `units`, or of the four most urgent."""
        from rul.reports.life.trend import plot_trend_fans

        _reject_unknown_options(reading, PredictionOptions, ReaderOptions)
        ranking = self._rank_units(histories, reading).ranking
        assert isinstance(ranking.model, TrendPredictor)
        if units:
            unit_indices = ranking.fleet.find_units([str(unit) for unit in units])
        else:
            unit_indices = ranking.table.index[:_DEFAULT_PLOT_UNIT_COUNT].to_numpy()
        return plot_trend_fans(ranking.model, ranking.fleet, unit_indices)

    def _read_lives(self, histories: TableInput | None, **reading: Any) -> Dataset:
        return read_trend_lives(self.threshold, _build_read_request(histories, **self.reader_options | reading))

    def _rank_units(
        self, histories: TableInput | None, options: Mapping[str, Any], earlier: TableInput | None = None
    ) -> RankingResult:
        request = PredictionRequest.from_mapping(histories, {**self.reader_options, **options}, earlier)
        return predict_trend(self.threshold, request)


class Forecaster(_TrainedModel):
    """A trained forecaster of one column of a table."""

    model: "SignalForecaster"

    def __init__(self, model: "SignalForecaster") -> None:
        self.model = model

    def __repr__(self) -> str:
        metadata = self.model.metadata
        schema = metadata.table_schema
        horizon = format_duration(metadata.scaler.horizon, schema.time_unit)
        return (
            f'{metadata.name}, trained on {metadata.trained_on}, forecasts "{schema.signal}" up to {horizon} ahead. '
            f"{self.verdict}"
        )

    def read(self, histories: TableInput | None, as_of: object = None, **reading: Any) -> Dataset:
        """Return the current life of each unit, as the model receives it."""
        request = _build_read_request(histories, as_of=as_of, **reading)
        return read_signal_lives(self.model, request).select_latest_lives()

    def predict(self, histories: TableInput, horizon: float | None = None, **reading: Any) -> pd.DataFrame:
        """Return one row for each unit and each step after its last reading, up to `horizon` in the unit of time."""
        return self._forecast_signal(histories, horizon, reading).forecast.table.reset_index(drop=True)

    def plot(self, histories: TableInput, units: Sequence[object] | None = None, **reading: Any) -> "Figure":
        """Plot the signals and forecasts of the named `units`, or of the first four in `predict`."""
        from rul.reports.forecast.fleet import plot_fleet_forecast

        forecast = self._forecast_signal(histories, None, reading).forecast
        if units:
            return plot_fleet_forecast(forecast, forecast.fleet.find_units([str(unit) for unit in units]).tolist())
        return plot_fleet_forecast(forecast, forecast.at_horizon.index[:_DEFAULT_PLOT_UNIT_COUNT].tolist())

    def evaluate(self, histories: TableInput, **options: Any) -> "EvaluationReport":
        """Score the model on the units that it was not trained on. `options` are the table options of `fit`."""
        _reject_unknown_options(options, Table)
        return self._evaluate(histories, options)

    def _forecast_signal(self, histories: TableInput, horizon: float | None, reading: dict[str, Any]) -> ForecastResult:
        _reject_unknown_options(reading, ReaderOptions, extra_names=["as_of"])
        return predict_signal(self.model, PredictionRequest.from_mapping(histories, reading | {"horizon": horizon}))


def fit(
    histories: TableInput | None = None,
    *,
    model: str = "auto",
    trainer: dict[str, Any] | None = None,
    **options: Any,
) -> Any:
    """Train a model on a table, exactly as `rul train data=table` does, but write nothing.

    Args:
        histories: The readings of the units. None if logs are all the data.
        model: The name of a life model, or of a forecaster such as "hinn".
        trainer: Arguments of Lightning's Trainer.
        **options: `seed`, `horizon`, and the `data.*` and `model.*` options of `rul train` without their prefix.

    Returns:
        A `Predictor`, or a `Forecaster` of the column `signal`.
    """
    from rul.workflows.train import TrainingOptions, train_model

    if model not in _TABLE_MODEL_NAMES:
        raise InputError(f'For a table, model is one of {", ".join(_TABLE_MODEL_NAMES)}; not "{model}".')
    model_defaults = load_default_config(f"model/{model}")
    table_defaults = load_default_config("data/table")
    model_class = resolve_class(model_defaults[TARGET_KEY])
    datamodule_class = model_class.datamodule_classes[model_class.select_task(table_defaults["tasks"])]
    data_options_class = datamodule_class.options_class
    model_options_class = model_class.predictor_class.options_class
    _reject_unknown_options(options, Table, data_options_class, model_options_class, extra_names=["seed"])

    data_options = _build_data_options(histories, options, Table, data_options_class)
    horizon = data_options.pop("horizon", None)
    training_options = TrainingOptions(
        model=model_defaults | {name: options[name] for name in options.keys() & model_options_class.model_fields},
        data=table_defaults | data_options,
        trainer=trainer or {},
        horizon=horizon,
        seed=options.get("seed", load_default_config("train")["seed"]),
        init=None,
        allow=None,
        overwrite=False,
        explicit_keys=frozenset(f"data.{name}" for name in data_options),
    )
    predictor = train_model(training_options, on_message=print).predictor
    assert predictor is not None  # None only for a reused run directory
    return _wrap_predictor(predictor)


def load(run: str | Path, allow: str | Sequence[str] | None = None) -> Any:
    """Load the `Predictor` or `Forecaster` of `run`, a directory or a model file.

    `allow` names the packages whose code the model may use, if it was trained with a class of yours.
    """
    return _wrap_predictor(load_table_predictor(run, allow))


def trend(**options: Any) -> Trend:
    """Return a predictor of the time until a signal reaches a threshold. It needs no failures and no training.

    Args:
        **options: `signal`, a column; `limit`, the value at which a unit fails; optionally `direction`, "rising" or
            "falling", which is otherwise inferred; and the table options of `fit`, such as `unit` and `time`.

    >>> pads = pd.DataFrame({"pad": "A", "day": range(60), "mm": [12 - day / 10 for day in range(60)]})
    >>> prediction = trend(unit="pad", time="day", signal="mm", limit=4).predict(pads).iloc[0]
    >>> bool(prediction.lower < 21 < prediction.upper)
    True
    """
    _reject_unknown_options(options, ThresholdOptions, ReaderOptions)
    reader_options = {name: value for name, value in options.items() if name not in ThresholdOptions.model_fields}
    return Trend(ThresholdOptions.from_mapping(options), reader_options)


def _wrap_predictor(predictor: BasePredictor) -> Predictor | Forecaster:
    if isinstance(predictor, LifePredictor):
        return Predictor(predictor)
    return Forecaster(cast("SignalForecaster", predictor))


def _build_read_request(histories: TableInput | None, **reading: Any) -> PredictionRequest:
    _reject_unknown_options(reading, ReaderOptions, extra_names=["as_of"])
    return PredictionRequest.from_mapping(histories, reading)


def _build_data_options(
    histories: TableInput | None, options: Mapping[str, Any], *settings_classes: type[Settings]
) -> dict[str, Any]:
    """Return the `options` that belong to `settings_classes` as `data.*` options of a table, in plain values."""
    table_config = load_default_config("data/table")
    data_options = {key: table_config[key] for key in (TARGET_KEY, "name", "tasks")}
    values = {name: value for name, value in options.items() if name not in PATH_OPTIONS}
    for settings_class in settings_classes:
        data_options |= settings_class.from_mapping(values).model_dump(mode="json", include=set(values))
    return data_options | {name: options[name] for name in PATH_OPTIONS if name in options} | {"path": histories}


def _reject_unknown_options(
    options: Mapping[str, Any], *settings_classes: type[Settings], extra_names: Iterable[str] = ()
) -> None:
    field_names = [name for settings_class in settings_classes for name in settings_class.model_fields]
    valid_names = [name for name in [*field_names, *extra_names] if name != "path"]  # `histories` is the path
    if unknown_names := [name for name in options if name not in valid_names]:
        raise InputError(f'There is no option "{unknown_names[0]}". The options: {", ".join(valid_names)}.')
