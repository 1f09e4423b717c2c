"""The LightningModule that every model derives from: it builds, trains, calibrates and evaluates a predictor."""

from collections.abc import Collection, Iterator, Mapping
from inspect import signature
from pathlib import Path
from typing import Any, ClassVar, Literal, NamedTuple

import pandas as pd
import torch
from pytorch_lightning import LightningModule
from torch import Tensor

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.instantiation import TARGET_KEY, instantiate_class
from rul.core.settings import load_default_config
from rul.datamodules.base import DataModule
from rul.evaluation import evaluate_model
from rul.models.base.checkpoint import FORMAT_KEY, migrate_checkpoint
from rul.nn.gradients import average_member_losses
from rul.predictors.base import BasePredictor, Task
from rul.predictors.serialization.migration import FORMAT_VERSION
from rul.predictors.serialization.model_file import get_model_path, save_model

RefitPolicy = Literal["fine_tune", "restart", "reject"]

_MIN_SCHEDULER_STEPS = 10  # OneCycleLR divides by the length of its warm-up, which must not round to zero
_MAX_SCHEDULER_STEPS = 1_000_000  # Lightning estimates infinitely many steps for max_epochs=-1


class UnusedOptions(NamedTuple):
    """Options that have no effect. `reason` completes the sentence "NAME does nothing ..."."""

    names: tuple[str, ...]  # with their group, as in "data.window"
    reason: str


class Model(LightningModule):
    """Trains a `predictor`: a plain torch module, which can be used later without Lightning.

    The predictor is built when a fit begins, because its inputs and scales depend on the data. A fit calls
    `build_metadata`, `loss` for each batch, `fit_estimators` and `calibrate`, in this order.

    Attributes:
        predictor_class: The class of `predictor`.
        datamodule_classes: The DataModule for each task that the model supports, in order of preference.
        refit_policy: What a second fit, on other data, does with the existing predictor.
        epochs: The epoch count of `rul train`, unless `trainer.max_epochs` is set.
        network: A subclass may define `network(channels)`, which then builds each ensemble member.
        optimizer: The `_target_` and arguments of the optimizer.
        scheduler: Those of the learning rate scheduler, with Lightning's `interval` and `monitor`; or None.
    """

    predictor_class: ClassVar[type[BasePredictor]]
    datamodule_classes: ClassVar[Mapping[Task, type[DataModule]]]
    refit_policy: ClassVar[RefitPolicy] = "fine_tune"
    epochs: int
    network: Any = None

    def __init__(self, arguments: dict[str, Any]) -> None:
        """Validate `arguments`, the `locals()` of the subclass's constructor, and store them as hyperparameters."""
        super().__init__()
        self.save_hyperparameters(ignore="arguments")
        self.options: Any = self.predictor_class.options_class.from_mapping(arguments)
        self.optimizer = load_default_config("optimizer/adamw")
        self.scheduler: dict[str, Any] | None = load_default_config("scheduler/one_cycle")
        self.predictor: Any = None

    # Hooks that a model implements. Each subclass narrows `Any` to its own DataModule, member and batch types.

    def build_metadata(self, data: Any) -> dict[str, Any]:
        """Split and preprocess the DataModule `data`, and return the model-specific fields of the metadata."""
        raise NotImplementedError

    def loss(self, member: Any, batch: Any) -> dict[str, Tensor]:
        """Return the loss of one ensemble member on `batch` under the key "loss", and any terms to log."""
        raise NotImplementedError

    def fit_estimators(self, data: Any) -> None:
        """Fit the parts of the predictor that need no gradients, such as trees. Called after the last epoch."""

    def calibrate(self, data: Any) -> dict[str, Any]:
        """Fit the prediction intervals to the held-out part of `data`, and return the validation metrics."""
        raise NotImplementedError

    def select_predictor_class(self, metadata: Mapping[str, Any]) -> type[BasePredictor]:
        """Return the class of the predictor that has the fields in `metadata`."""
        return self.predictor_class

    def iter_unused_options(self, data_options: Any, dataset: Dataset) -> Iterator[UnusedOptions]:
        """Yield the options that have no effect, given `self.options`, `data_options` and `dataset`."""
        yield from ()

    # Interface for callers

    @property
    def datamodule(self) -> Any:
        """The DataModule of the running Trainer."""
        return self.trainer.datamodule  # type: ignore[attr-defined]

    @property
    def has_trainable_parameters(self) -> bool:
        return any(parameter.requires_grad for parameter in self.parameters())

    @property
    def is_builtin(self) -> bool:
        """False for a user's subclass."""
        return type(self).__module__.startswith("rul.")

    @property
    def is_calibrated(self) -> bool:
        return self.predictor is not None and self.predictor.metadata.validation_metrics is not None

    @classmethod
    def select_task(cls, tasks: Collection[str]) -> Task | None:
        """Return the model's preferred task among `tasks`, or None if it supports none of them."""
        return next((task for task in cls.datamodule_classes if task in tasks), None)

    def is_fitted_to(self, data: DataModule) -> bool:
        """Return whether the predictor was built for the dataset and the options of `data`."""
        if self.predictor is None:
            return False
        metadata = self.predictor.metadata
        has_same_options = getattr(metadata, "data", data.options) == data.options
        return has_same_options and metadata.fingerprint == data.dataset.fingerprint

    def build_predictor(self, data: DataModule) -> None:
        """Build the predictor for the DataModule `data`. `refit_policy` applies to an existing one.

        Raises:
            InputError: If the model does not support `data`, or cannot be fine-tuned on it.
        """
        datamodule_classes = tuple(self.datamodule_classes.values())
        if not isinstance(data, datamodule_classes):
            class_names = " or a ".join(datamodule_class.__name__ for datamodule_class in datamodule_classes)
            raise InputError(f"{type(self).__name__} takes a {class_names}, not a {type(data).__name__}.")
        if self.is_fitted_to(data):
            if data.prepared_for is self:
                return
        elif self.refit_policy == "restart":
            self.predictor = None
        elif self.refit_policy == "reject" and self.predictor is not None:
            raise InputError("This model cannot be fine-tuned: its members could have been trained on the test data.")

        previous_predictor = self.predictor
        self.predictor = self.create_predictor(data, self.build_metadata(data))
        data.prepared_for = self
        if previous_predictor is not None:
            try:
                self.predictor.members.load_state_dict(previous_predictor.members.state_dict())
            except RuntimeError:
                raise InputError("The weights to fine-tune do not have the shape that model.* gives.") from None

    def create_predictor(self, data: DataModule, model_fields: dict[str, Any]) -> Any:
        """Return a new predictor for `data`, whose metadata has the `model_fields` that `build_metadata` returns."""
        common_fields = {
            "name": self.predictor_class.kind if self.is_builtin else type(self).__name__,
            "trained_on": data.dataset.name,
            "simulated": data.dataset.simulated,
            "fingerprint": data.dataset.fingerprint,
            "custom_model_spec": None if self.is_builtin else self._build_class_spec(),
        }
        predictor_class = self.select_predictor_class(model_fields)
        return predictor_class(self.options, predictor_class.parse_metadata(common_fields | model_fields), self.network)

    def save(self, folder: str | Path) -> Path:
        """Write model.pt, for `rul predict`, `rul evaluate` and `rul.load`, into `folder`, and return its path.

        Raises:
            InputError: If the model is not calibrated, or the file exists.
        """
        if not self.is_calibrated:
            raise InputError("This model is not calibrated yet. Fit it, or test it on its training data, first.")
        if (path := get_model_path(folder)).exists():
            raise InputError(f"{path} exists. Choose another directory.")
        return save_model(self.predictor, folder)

    # Lightning's hooks

    def setup(self, stage: str) -> None:
        if stage == "fit" or self.predictor is None:
            self.build_predictor(self.datamodule)
        elif stage == "validate":
            self._restore_split("A model can be validated only on its training data. Test it on any other data.")
        self.datamodule.request_member_batches()

    def configure_optimizers(self) -> Any:
        if not self.has_trainable_parameters:
            return None
        learning_rate = self.options.learning_rate
        step_count = max(int(min(self.trainer.estimated_stepping_batches, _MAX_SCHEDULER_STEPS)), _MIN_SCHEDULER_STEPS)
        optimizer = instantiate_class(
            self.optimizer,
            torch.optim.Optimizer,
            params=self.parameters(),
            lr=learning_rate,
            weight_decay=self.options.weight_decay,
            fused=True,
        )
        if not self.scheduler:
            return optimizer
        spec = dict(self.scheduler)
        interval = spec.pop("interval", "epoch")
        monitor = spec.pop("monitor", "held_out/loss")
        scheduler = instantiate_class(
            spec, optimizer=optimizer, max_lr=learning_rate, total_steps=step_count, T_max=step_count
        )
        return [optimizer], [{"scheduler": scheduler, "interval": interval, "monitor": monitor}]

    def on_train_start(self) -> None:
        self.predictor.train()
        self.predictor.metadata.validation_metrics = None  # training invalidates the calibration

    def training_step(self, batch: list[Any], index: int) -> Tensor | None:
        """Return the mean loss of the members. `batch` has one element for each member."""
        parameters = [parameter for parameter in self.parameters() if parameter.requires_grad]
        if not parameters:
            return None
        losses = (self.loss(*pair) for pair in zip(self.predictor.members, batch, strict=True))
        mean_losses = average_member_losses(losses, len(batch), parameters)
        if (self.global_step + 1) % self.trainer.log_every_n_steps == 0:  # type: ignore[attr-defined]
            self.log_dict({f"train/{name}": value for name, value in mean_losses.items()}, batch_size=1)
        return mean_losses["loss"]

    def on_fit_end(self) -> None:
        # DDP returns the state of rank 0 to the parent process, so the other ranks would only repeat the work.
        has_diverged = not all(parameter.isfinite().all() for parameter in self.parameters())
        if self.trainer.is_global_zero and not has_diverged:
            self._finalize_predictor()

    def on_test_start(self) -> None:
        self._finalize_predictor()  # needed by a checkpoint from the middle of a fit

    def on_predict_start(self) -> None:
        self._finalize_predictor()

    def test_step(self, dataset: Dataset, index: int) -> None:
        result = evaluate_model(self.predictor, dataset, self.datamodule.options)
        self.log_dict(result.headline_metrics, batch_size=1)

    def predict_step(self, dataset: Dataset, index: int) -> pd.DataFrame:
        """Return the rows of predictions.csv."""
        return evaluate_model(self.predictor, dataset, self.datamodule.options).predictions

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint[FORMAT_KEY] = FORMAT_VERSION

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        migrate_checkpoint(checkpoint, self.predictor_class.kind, self.options.model_dump(mode="json"))

    def get_extra_state(self) -> dict[str, Any] | None:
        """Add the metadata to the state dict, so that checkpoints and the results of DDP workers include it."""
        return None if self.predictor is None else self.predictor.metadata.model_dump()

    def set_extra_state(self, state: dict[str, Any]) -> None:
        predictor_class = self.select_predictor_class(state)
        metadata = predictor_class.parse_metadata(self.transfer_batch_to_device(state, torch.device("cpu"), 0))
        if type(self.predictor) is not predictor_class or self.predictor.metadata.fingerprint != metadata.fingerprint:
            self.predictor = predictor_class(self.options, metadata, self.network)
        self.predictor.metadata = metadata

    def _finalize_predictor(self) -> None:
        """Fit the estimators and calibrate, unless that has been done since the last training step."""
        self.predictor.eval()
        if self.is_calibrated:
            return
        with torch.inference_mode(False):  # calibration optimizes with gradients
            self._restore_split("This checkpoint is not calibrated yet. Test it on its training data first.")
            self.fit_estimators(self.datamodule)
            self.predictor.metadata.validation_metrics = self.calibrate(self.datamodule)

    def _restore_split(self, error_message: str) -> None:
        """Give the DataModule this model's split. Raise `error_message` if it does not hold the training data."""
        if not self.is_fitted_to(self.datamodule):
            raise InputError(error_message)
        if self.datamodule.prepared_for is not self:
            self.build_metadata(self.datamodule)
            self.datamodule.prepared_for = self

    def _build_class_spec(self) -> dict[str, Any]:
        """Return the `_target_` of a user's subclass, with the arguments that Lightning would pass to it."""
        model_class = type(self)
        parameters = signature(model_class).parameters
        accepts_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values())
        arguments = {name: value for name, value in self.hparams.items() if accepts_any or name in parameters}
        return {TARGET_KEY: f"{model_class.__module__}.{model_class.__qualname__}"} | arguments


class FoldModel(Model):
    """A model whose members are cross-validation folds.

    Each member is tested on data that others train on, so their gradients are neither averaged nor clipped together.
    """

    refit_policy = "reject"

    def training_step(self, batch: list[Any], index: int) -> Tensor | None:
        mean_loss = super().training_step(batch, index)
        return None if mean_loss is None else mean_loss * len(batch)

    def configure_gradient_clipping(
        self,
        optimizer: torch.optim.Optimizer,
        gradient_clip_val: float | None = None,
        gradient_clip_algorithm: str | None = None,
    ) -> None:
        if gradient_clip_algorithm == "value":
            self.clip_gradients(optimizer, gradient_clip_val, gradient_clip_algorithm)
        elif gradient_clip_val:
            for member in self.predictor.members:
                if parameters := list(member.parameters()):
                    torch.nn.utils.clip_grad_norm_(parameters, gradient_clip_val, foreach=True)
