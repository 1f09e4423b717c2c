"""Training: fit a model, calibrate it and evaluate it on its test data. Behind `rul train` and `rul.fit`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, cast

from pydantic import Field
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.loggers import Logger

from rul.core.errors import InputError
from rul.core.instantiation import TARGET_KEY, instantiate_class, resolve_class
from rul.core.io.output_directory import delete_managed_files
from rul.core.settings import Settings, load_default_config
from rul.core.verdict import Verdict
from rul.datamodules.base import DataModule
from rul.evaluation import evaluate_model, evaluate_verdict
from rul.models import Model
from rul.predictors.base import BasePredictor
from rul.predictors.life.base import LifePredictor
from rul.predictors.serialization.model_file import load_model, save_model
from rul.reports.evaluation import EvaluationReport
from rul.training.options import CHECKPOINT_PATH, TrainerOptions
from rul.training.runner import TrainingRunner
from rul.training.unused_options import reject_unused_options
from rul.workflows import catalog
from rul.workflows.backtest import add_calendar_results
from rul.workflows.fine_tuning import build_fine_tuning_options
from rul.workflows.runs.config import drop_incidental_keys
from rul.workflows.runs.directory import METRICS_FILE_NAME, RunDirectory
from rul.workflows.runs.resuming import ExistingRun

_BACKTEST_COST_FRACTION = 0.5  # of the epochs and the trees' examples; the whole backtest then costs about one training
_MIN_BACKTEST_EXAMPLE_COUNT = 20_000  # fewer would save little time


class TrainingOptions(Settings):
    """The options of `rul train`, as conf/train.yaml describes them. Each mapping is one of its config groups."""

    config_name = "train"

    model: dict[str, Any]
    data: dict[str, Any]  # a table's paths may be DataFrames
    trainer: dict[str, Any] = Field(default_factory=dict)
    optimizer: dict[str, Any] = Field(default_factory=lambda: load_default_config("optimizer/adamw"))
    scheduler: dict[str, Any] | None = Field(default_factory=lambda: load_default_config("scheduler/one_cycle"))
    callbacks: dict[str, Any] | None = None
    logger: dict[str, Any] | None = None
    seed: int
    horizon: Any  # validated by the DataModule
    init: str | None
    allow: str | list[str] | None
    overwrite: bool
    explicit_keys: frozenset[str] = frozenset()  # dotted keys that the user set; they override those of `init`


@dataclass(frozen=True)
class TrainingResult:
    """The outcome of `train_model`.

    Attributes:
        metrics: The content of metrics.json. Empty if there is no directory.
        predictor: The calibrated predictor, with its final verdict. None if a finished run was reused.
        report: Its evaluation on the test data. None if a finished run was reused, or there is no directory.
    """

    metrics: dict[str, Any]
    predictor: BasePredictor | None = None
    report: EvaluationReport | None = None


def train_model(
    options: TrainingOptions,
    directory: RunDirectory | None = None,
    on_message: Callable[[str], None] = lambda message: None,
) -> TrainingResult:
    """Fit and calibrate a model, evaluate it on the test data, and store the verdict in it.

    Args:
        options: The model, the data and the Trainer.
        directory: Where to write checkpoints, logs and results. An interrupted run in it is resumed. If None,
            nothing is written, and only the verdict is evaluated.
        on_message: Called with each progress message.

    Raises:
        InputError: If an option is invalid or has no effect, the data is unusable, training diverges, or
            `directory` holds files that may not be replaced.
    """
    pretrained = load_model(options.init, options.allow) if options.init else None
    if pretrained is not None:
        groups = build_fine_tuning_options(pretrained, options.model, options.data, options.explicit_keys)
        options = options.model_copy(update=groups)
        if directory:
            directory = replace(directory, config=directory.config | groups)  # run.yaml records what is trained
    training = _Training(options, pretrained, on_message)
    runner = training.build_runner(directory.path if directory else None)  # fails before the data is read
    if directory:
        return _train_in_directory(training, directory, on_message)
    training.reject_unused_options()
    predictor = training.fit(runner)
    training.store_verdict(evaluate_verdict(predictor, training.data.dataset, training.data.options))
    return TrainingResult({}, predictor)


class _Training:
    """The model and the DataModule that `TrainingOptions` describe. The data is read on first use."""

    def __init__(
        self, options: TrainingOptions, pretrained: BasePredictor | None, on_message: Callable[[str], None]
    ) -> None:
        self.options = options
        self._pretrained = pretrained
        self.model = self._build_model(options.model)
        self.model_name = options.model["name"] if self.model.is_builtin else type(self.model).__name__
        self._on_message = on_message
        self._changed_data_options = catalog.get_changed_data_options(options.data)
        self.data = self._build_datamodule()

    def build_runner(self, output_directory: Path | None) -> TrainingRunner:
        arguments = dict(self.options.trainer)
        trainer_class = resolve_class(arguments.pop(TARGET_KEY), Trainer) if TARGET_KEY in arguments else Trainer
        callbacks = _instantiate_group("callbacks", self.options.callbacks, Callback, output_directory)
        loggers = _instantiate_group("logger", self.options.logger, Logger, output_directory)
        return TrainingRunner(
            options=TrainerOptions(**arguments),
            output_directory=output_directory,
            callbacks=callbacks,
            loggers=loggers if arguments.get("logger", True) else [],
            trainer_class=trainer_class,
            on_message=self._on_message,
        )

    def reject_unused_options(self) -> None:
        reject_unused_options(self.model, self.data, self._changed_data_options)

    def fit(self, runner: TrainingRunner) -> BasePredictor:
        """Fit the model, complete its metadata, and return its predictor."""
        predictor = runner.fit(self.model, self.data)
        predictor.metadata.name = self.model_name
        predictor.metadata.source_options = catalog.serialize_source(self.options.data)
        if isinstance(predictor, LifePredictor):
            add_calendar_results(predictor, self.data.dataset, partial(self._fit_earlier_model, runner))
        return predictor

    def store_verdict(self, verdict: Verdict | None) -> None:
        """Replace the verdict of cross-validation, which the test data can overrule."""
        if verdict:
            self.model.predictor.metadata.verdict = verdict

    def _fit_earlier_model(self, runner: TrainingRunner, date: str) -> LifePredictor:
        """Train the same model on the records up to `date`, at a lower cost and without logs or checkpoints."""
        data_options = self.data.options.model_dump() | {"backtest": date}
        data = type(self.data)(self.data.dataset, self.options.seed, **data_options)
        model_options = dict(self.options.model)
        if example_count := model_options.get("examples"):
            reduced_count = max(int(_BACKTEST_COST_FRACTION * example_count), _MIN_BACKTEST_EXAMPLE_COUNT)
            model_options["examples"] = min(example_count, reduced_count)
        runner = replace(runner.copy_without_outputs(), epoch_fraction=_BACKTEST_COST_FRACTION)
        return cast(LifePredictor, runner.fit(self._build_model(model_options), data))

    def _build_model(self, model_options: dict[str, Any]) -> Model:
        model = catalog.build_model(model_options)
        model.predictor = self._pretrained
        model.optimizer = self.options.optimizer
        model.scheduler = self.options.scheduler
        return model

    def _build_datamodule(self) -> DataModule:
        data_options = self.options.data
        catalog.validate_tasks(self.model_name, self.model.datamodule_classes, data_options)
        task = self.model.select_task(data_options["tasks"])
        assert task is not None
        datamodule_class = self.model.datamodule_classes[task]
        options_class = datamodule_class.options_class
        datamodule_options = options_class.from_mapping(catalog.apply_horizon(task, data_options, self.options.horizon))
        source = catalog.build_source(data_options, task)
        # A DataModule receives `test` only on request, since its default does not apply to a life distribution.
        is_test_requested = "test" in self._changed_data_options or "data.test" in self.options.explicit_keys
        arguments = datamodule_options.model_dump(exclude=set() if is_test_requested else {"test"})
        datamodule = datamodule_class(source, self.options.seed, **arguments)
        used_names = set(options_class.model_fields)
        if task == "life":
            used_names.remove("horizon")  # it comes from the top-level option
        catalog.validate_options_used(self._changed_data_options, used_names, f"model={self.model_name}")
        return datamodule


def _train_in_directory(
    training: _Training, directory: RunDirectory, on_message: Callable[[str], None]
) -> TrainingResult:
    """Start, resume, replace or reuse the run in `directory`."""
    overwrite = training.options.overwrite
    existing_run = ExistingRun(directory)
    is_reused = existing_run.is_finished and not overwrite
    if not overwrite:
        existing_run.validate_options()
    if not is_reused:
        directory.validate()
    dataset = training.data.dataset
    training.reject_unused_options()
    if not overwrite:
        existing_run.validate_data(dataset.fingerprint)
    if is_reused:
        return TrainingResult(json.loads((directory.path / METRICS_FILE_NAME).read_bytes()))

    # A run that replaces another is staged entirely, so that a failure loses nothing. Any other run writes its
    # checkpoints and logs directly into the directory, where it can be resumed.
    is_resumable = not (overwrite and existing_run.is_started)
    if is_resumable:
        directory.register_training(dataset.fingerprint, keep_existing=existing_run.is_started)
    for message in (*dataset.notes, f"Training {training.model_name} on {dataset.name}, into {directory.path}"):
        on_message(message)
    try:
        with directory.stage_results(dataset.fingerprint, keep_existing=is_resumable) as staging_directory:
            runner = training.build_runner(directory.path if is_resumable else staging_directory)
            predictor = training.fit(runner)
            report = EvaluationReport(evaluate_model(predictor, dataset, training.data.options))
            training.store_verdict(report.verdict)
            save_model(predictor, staging_directory)
            hyperparameters = drop_incidental_keys(directory.config)
            runner.log_results(hyperparameters, report.result.headline_metrics, report.page.figures)
            report.write(staging_directory)
    except InputError:
        if not existing_run.is_started and not (directory.path / CHECKPOINT_PATH).exists():
            delete_managed_files(directory.path)  # nothing was trained, so there is nothing to resume
        raise
    return TrainingResult(report.metrics, predictor, report)


def _instantiate_group(
    group: str, specs: dict[str, Any] | None, base_class: type, output_directory: Path | None
) -> list[Any]:
    """Instantiate the callbacks or loggers in `specs`. Those that take a directory get one in `output_directory`."""
    directories = {}
    if output_directory:
        directories = {"save_dir": output_directory, "dirpath": output_directory / "checkpoints/callbacks"}
    instances = []
    for name, spec in (specs or {}).items():
        if spec is None:
            continue
        if not (isinstance(spec, dict) and TARGET_KEY in spec):
            raise InputError(f"{group}.{name} needs a class: add +{group}.{name}.{TARGET_KEY}=...")
        instances.append(instantiate_class(spec, base_class, **directories))
    return instances
