"""An infinite stream of simulated degradation, on which the first-passage network is pretrained."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import IterableDataset

from rul.nn.first_passage import MARGIN_FRACTIONS
from rul.predictors.features.trajectory import TrajectoryFeatures
from rul.sources.datasets.simulated_degradation import simulate_degradation

# Targets are clipped to these ratios of the passage time to the follow-up. The maximum also stands for "never".
_MIN_TIME_RATIO = 1e-3
MAX_TIME_RATIO = 150
_ORIGINS_PER_UNIT = 6
_FLEET_UNIT_COUNT = 400  # units that are simulated together
_SHUFFLED_FLEET_COUNT = 40  # fleets whose examples are shuffled together


def simulate_examples(unit_count: int, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
    """Return features (rows, features) and log(passage time / follow-up) (rows, fractions) of `unit_count` units."""
    simulation = simulate_degradation(unit_count, _ORIGINS_PER_UNIT, rng)
    trajectories = TrajectoryFeatures(simulation.fleet)
    rows = simulation.fleet.last_row
    ratios = simulation.compute_passage_times(MARGIN_FRACTIONS) / trajectories.elapsed_time[rows, None]
    log_ratios = np.log(ratios.clip(_MIN_TIME_RATIO, MAX_TIME_RATIO))
    return torch.from_numpy(trajectories.compute_features(rows)), torch.from_numpy(log_ratios).float()


class SimulatedDegradationBatches(IterableDataset):
    """Batches of `simulate_examples`. Each is used twice, since simulating it costs more than training on it."""

    def __init__(self, seed: int, batch_size: int) -> None:
        self.seed = seed
        self.batch_size = batch_size

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        rng = np.random.default_rng(self.seed)
        while True:
            fleets = (simulate_examples(_FLEET_UNIT_COUNT, rng) for _ in range(_SHUFFLED_FLEET_COUNT))
            features, targets = map(torch.cat, zip(*fleets, strict=True))
            order = torch.from_numpy(np.r_[rng.permutation(len(targets)), rng.permutation(len(targets))])
            for rows in order.split(self.batch_size)[:-1]:  # the last batch may be incomplete
                yield features[rows], targets[rows]
