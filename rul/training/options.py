"""The `trainer.*` options."""

from typing import Literal, Self

from pydantic import ConfigDict, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from rul.core.settings import Settings

CHECKPOINT_PATH = "checkpoints/last.ckpt"  # relative to the run directory
# Trainer arguments that rul sets itself, or that concern only stages that it never runs.
_UNUSED_ARGUMENTS = (
    "plugins",
    "use_distributed_sampler",
    "sync_batchnorm",
    "limit_test_batches",
    "limit_predict_batches",
)
_OBJECT_ARGUMENTS = ("callbacks", "logger", "profiler")  # these take instances, not names or specs


class TrainerOptions(Settings):
    """Arguments of Lightning's Trainer. Those that are not fields here are accepted too."""

    model_config = ConfigDict(extra="allow")

    config_name = "trainer/default"

    max_epochs: PositiveInt | None
    accelerator: str
    devices: PositiveInt | list[int] | Literal["auto", -1]
    strategy: Literal["auto", "ddp", "ddp_spawn", "ddp_notebook"]
    gradient_clip_val: PositiveFloat | None
    limit_train_batches: PositiveInt | PositiveFloat | None
    limit_val_batches: NonNegativeInt | PositiveFloat | None
    log_every_n_steps: PositiveInt
    enable_progress_bar: bool

    @model_validator(mode="after")
    def _reject_unused_arguments(self) -> Self:
        for name, value in (self.model_extra or {}).items():
            if name in _UNUSED_ARGUMENTS and value is not None and value is not False:
                raise ValueError(f"trainer.{name} does nothing in rul. Leave it out.")
            items = value if isinstance(value, list) else [value]
            if name in _OBJECT_ARGUMENTS and value and any(isinstance(item, str | dict | int) for item in items):
                raise ValueError(f"trainer.{name} takes objects. On the command line, use callbacks=... or logger=...")
        if self.strategy != "auto" and self.devices == 1:
            raise ValueError("trainer.strategy does nothing on one device. Set trainer.devices too.")
        return self
