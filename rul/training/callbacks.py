"""The Lightning callbacks that every training has."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from tqdm import tqdm


class ResumeCheckpoint(ModelCheckpoint):
    """Overwrites the file `path` after each epoch. As a subclass, it does not collide with a user's ModelCheckpoint."""

    def __init__(self, path: Path) -> None:
        super().__init__(path.parent, path.stem, enable_version_counter=False, save_on_train_epoch_end=True)


@dataclass(eq=False)
class EpochSeeder(Callback):
    """Seeds torch from `seed`, the epoch and the rank, so that a resumed run repeats an uninterrupted one."""

    seed: int

    def on_train_epoch_start(self, trainer: Trainer, model: LightningModule) -> None:
        seed_sequence = np.random.SeedSequence([self.seed, trainer.current_epoch, trainer.global_rank])
        torch.manual_seed(int(seed_sequence.generate_state(1)[0]))


class TrainingProgressBar(Callback):
    """One bar for all epochs, shown only in a terminal or a notebook."""

    def on_train_start(self, trainer: Trainer, model: LightningModule) -> None:
        is_interactive = sys.stderr.isatty() or "ipykernel" in sys.modules
        self._bar = tqdm(
            desc="Training",
            total=trainer.estimated_stepping_batches,
            initial=trainer.global_step,
            disable=not (is_interactive and trainer.is_global_zero),
            leave=False,
        )

    def on_train_batch_end(self, *_: Any, **__: Any) -> None:
        self._bar.update()

    def on_train_end(self, *_: Any) -> None:
        self._bar.close()
