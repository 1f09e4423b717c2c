"""Pretrain the network of `rul.trend`: python -m rul.training.trend [--seed 0] [--steps N] [--output FILE]"""

import argparse
from pathlib import Path

import numpy as np
import pytorch_lightning as pl
import torch

from rul.core.io.atomic import write_atomically
from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, UPPER_INDEX
from rul.datamodules.simulated_degradation import MAX_TIME_RATIO, SimulatedDegradationBatches, simulate_examples
from rul.models.trend import TrendModel
from rul.nn.first_passage import PRETRAINED_WEIGHTS_PATH, FirstPassageNetwork

_DEFAULT_STEP_COUNT = 28_000
_BATCH_SIZE = 512
_TEST_UNIT_COUNT = 10_000


def pretrain_network(seed: int, step_count: int, output_path: Path) -> FirstPassageNetwork:
    """Train for `step_count` batches, write the weights to `output_path` in half precision, and load them again."""
    pl.seed_everything(seed, verbose=False)
    model = TrendModel()
    trainer = pl.Trainer(
        accelerator="cpu",
        max_steps=step_count,
        gradient_clip_val=1,
        logger=False,
        enable_checkpointing=False,
        enable_model_summary=False,
        enable_progress_bar=False,
    )
    trainer.fit(model, SimulatedDegradationBatches(seed, _BATCH_SIZE))
    with write_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
        torch.save({name: weight.half() for name, weight in model.network.state_dict().items()}, file)
    return FirstPassageNetwork.load(output_path)


@torch.no_grad()
def summarize_test_scores(network: FirstPassageNetwork, seed: int) -> str:
    """Return the error and the coverage of `network` on simulated units that a training with `seed` did not use."""
    features, targets = simulate_examples(_TEST_UNIT_COUNT, np.random.default_rng([seed, 1]))
    log_life = targets[:, -1]
    quantiles = network(features)[:, -1]
    is_uncensored = log_life < np.log(MAX_TIME_RATIO) - 1e-3
    error = (quantiles[:, MEDIAN_INDEX] - log_life)[is_uncensored].abs().mean()
    early_fraction = (log_life < quantiles[:, LOWER_INDEX]).float().mean()
    late_fraction = (is_uncensored & (log_life > quantiles[:, UPPER_INDEX])).float().mean()
    return (
        f"On {_TEST_UNIT_COUNT:,} other simulated units, the mean absolute error of the log life is {error:.3f}. "
        f"The threshold was reached before the 95% prediction interval in {early_fraction:.1%} of the cases, "
        f"and after it in {late_fraction:.1%}."
    )


def main() -> None:
    """Run the command line of this module."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--steps", type=int, default=_DEFAULT_STEP_COUNT)
    parser.add_argument("--output", type=Path, default=PRETRAINED_WEIGHTS_PATH)
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # the weights depend on the thread count in their last digits
    network = pretrain_network(arguments.seed, arguments.steps, arguments.output)
    print(summarize_test_scores(network, arguments.seed))


if __name__ == "__main__":
    main()
