"""Fitting a model with a Lightning Trainer: reproducibly, and from the last checkpoint if there is one."""

import math
import signal
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import LearningRateMonitor, ModelCheckpoint
from pytorch_lightning.loggers import Logger, TensorBoardLogger
from pytorch_lightning.utilities.exceptions import MisconfigurationException, SIGTERMException
from torch.utils.tensorboard.summary import hparams

from rul.core.errors import InputError
from rul.datamodules.base import DataModule
from rul.models import Model
from rul.predictors.base import BasePredictor
from rul.predictors.serialization.model_file import read_tensors
from rul.training.callbacks import EpochSeeder, ResumeCheckpoint, TrainingProgressBar
from rul.training.devices import (
    build_device_arguments,
    hide_rank_environment,
    suppress_lightning_output,
    use_single_thread,
)
from rul.training.options import CHECKPOINT_PATH, TrainerOptions
from rul.training.write_errors import propagate_write_errors

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_GRADIENT_OPTIONS = {"devices", "strategy", "gradient_clip_val"}
_OUTPUT_OPTIONS = {"callbacks", "logger", "profiler", "enable_checkpointing", "default_root_dir"}


@dataclass(frozen=True)
class TrainingRunner:
    """Builds a Trainer and fits a model with it.

    Attributes:
        options: The Trainer's arguments.
        output_directory: Where the checkpoint for resuming is kept. If None, none is written.
        callbacks: These are added to the built-in callbacks.
        loggers: These receive the training curves and `log_results`.
        trainer_class: `Trainer` or a subclass.
        on_message: Called with each message about resuming or the choice of device.
        epoch_fraction: The fraction of the requested epochs to train for.
    """

    options: TrainerOptions
    output_directory: Path | None = None
    callbacks: list[Callback] = field(default_factory=list)
    loggers: list[Logger] = field(default_factory=list)
    trainer_class: type[Trainer] = Trainer
    on_message: Callable[[str], None] = lambda message: None
    epoch_fraction: float = 1.0

    def fit(self, model: Model, data: DataModule) -> BasePredictor:
        """Fit and calibrate `model` on `data`, and return its predictor, on the CPU and in evaluation mode.

        Raises:
            InputError: If the options are invalid, the checkpoint is unusable, or training diverges.
        """
        with _seed_torch(data.seed), suppress_lightning_output(), hide_rank_environment(), propagate_write_errors():
            model.build_predictor(data)  # in this process, so that DDP workers neither repeat it nor wrap its errors
            checkpoint_path = self._find_checkpoint()
            if checkpoint_path:
                epoch_count = _validate_checkpoint(checkpoint_path, model)
                self.on_message(f"Resuming after epoch {epoch_count}, from {checkpoint_path}")
            try:
                trainer = self._build_trainer(model, data.seed)
                trainer.fit(model, datamodule=data, ckpt_path=checkpoint_path, weights_only=True)
            except SIGTERMException:  # Lightning would exit with status 0
                sys.exit(128 + signal.SIGTERM)
            except MisconfigurationException as error:
                raise InputError(" ".join(str(error).split())) from None
        if not model.is_calibrated:
            raise InputError("Training diverged. Try a lower model.learning_rate.")
        return model.predictor.eval()

    def copy_without_outputs(self) -> "TrainingRunner":
        """Return a runner with the same training options, but without callbacks, loggers, checkpoints or messages."""
        arguments = self.options.model_dump(exclude=_OUTPUT_OPTIONS)
        return TrainingRunner(TrainerOptions(**arguments), trainer_class=self.trainer_class)

    def log_results(
        self, hyperparameters: Mapping[str, Any], metrics: Mapping[str, float], figures: list[tuple[str, "Figure"]]
    ) -> None:
        """Log the final `metrics` and the `hyperparameters`. TensorBoard also gets the titled `figures`."""
        scalars = {
            name: value if isinstance(value, int | float) else str(value) for name, value in hyperparameters.items()
        }
        with hide_rank_environment(), propagate_write_errors():
            for logger in self.loggers:
                logger.log_metrics(dict(metrics), 0)
                if isinstance(logger, TensorBoardLogger):
                    for number, (title, figure) in enumerate(figures, 1):
                        logger.experiment.add_figure(f"report/{number} {title}", figure, close=False)
                    # The first summary would fix the columns of the HParams table. Without it, TensorBoard shows
                    # those of all runs, the varied ones first.
                    for summary in hparams(scalars, {})[1:]:
                        logger.experiment.file_writer.add_summary(summary)
                else:
                    logger.log_hyperparams(scalars)
                logger.finalize("success")

    def _find_checkpoint(self) -> Path | None:
        if self.output_directory and (self.output_directory / CHECKPOINT_PATH).exists():
            return self.output_directory / CHECKPOINT_PATH
        return None

    def _build_trainer(self, model: Model, seed: int) -> Trainer:
        arguments = self.options.model_dump() | build_device_arguments(self.options, self.on_message)
        arguments["max_epochs"] = math.ceil(self.epoch_fraction * (arguments["max_epochs"] or model.epochs))
        if not model.has_trainable_parameters:
            self._reject_gradient_options()
            arguments["accelerator"] = "cpu"
        if self.output_directory and arguments.get("default_root_dir"):
            raise InputError("trainer.default_root_dir does nothing: a run's files go into output=...")

        loggers = arguments.pop("logger", self.loggers) or False
        extra_callbacks = arguments.pop("callbacks", None) or []
        callbacks = [EpochSeeder(seed), *self.callbacks]
        callbacks += extra_callbacks if isinstance(extra_callbacks, list) else [extra_callbacks]
        if arguments.pop("enable_progress_bar"):
            callbacks.append(TrainingProgressBar())
        if loggers:
            callbacks.append(LearningRateMonitor("epoch"))
        if self.output_directory and arguments.get("enable_checkpointing", True):
            callbacks.append(ResumeCheckpoint(self.output_directory / CHECKPOINT_PATH))
        defaults: dict[str, Any] = {
            "callbacks": callbacks,
            "logger": loggers,
            "enable_checkpointing": any(isinstance(callback, ModelCheckpoint) for callback in callbacks),
            "enable_progress_bar": False,
            "enable_model_summary": False,
            "num_sanity_val_steps": 0,
            "use_distributed_sampler": False,
        }
        try:
            return self.trainer_class(**defaults | arguments)
        except (MisconfigurationException, TypeError, ValueError) as error:
            raise InputError(f"trainer: {' '.join(str(error).split())}") from None

    def _reject_gradient_options(self) -> None:
        if unused_names := _GRADIENT_OPTIONS.intersection(self.options.list_non_default_options()):
            raise InputError(f"trainer.{min(unused_names)} does nothing for a model without gradients. Leave it out.")
        if self.options.accelerator not in ("auto", "cpu"):
            raise InputError("A model without gradients is fitted on the CPU. Leave trainer.accelerator out.")


@contextmanager
def _seed_torch(seed: int) -> Iterator[None]:
    """Make torch deterministic, and restore the caller's random state afterwards."""
    with torch.random.fork_rng(devices=[]), use_single_thread():
        torch.manual_seed(seed)
        yield


def _validate_checkpoint(path: Path, model: Model) -> int:
    """Return the number of completed epochs. Raise InputError if `model` cannot resume from `path`."""
    try:
        checkpoint = read_tensors(path)
        model.on_load_checkpoint(checkpoint)
        model.load_state_dict(checkpoint["state_dict"])
        return checkpoint["epoch"] + 1
    except (InputError, LookupError, TypeError, RuntimeError):
        raise InputError(f"{path} is damaged, or of another model. Start again with overwrite=true.") from None
