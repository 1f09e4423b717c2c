"""Augmentation and cropping of training histories."""

from dataclasses import replace
from itertools import islice

import numpy as np
import torch

from rul.core.fleet import Dataset, Fleet
from rul.datamodules.augmentation import MAX_HISTORY_STEP_COUNT
from rul.datamodules.fleet import FleetDataModule
from rul.predictors.features.samplers import SequenceSampler
from rul.sources.simulated_fleet import simulate_fleet


def test_augmented_histories_fail_at_their_last_step(pumps, prepare_data):
    data = prepare_data(pumps)
    augmented = data.augmenter(torch.arange(30), torch.Generator().manual_seed(0))
    assert augmented.remaining_life[augmented.first_step + augmented.lengths - 1].abs().max() < 1e-5
    assert (augmented.age.diff()[augmented.step_in_unit[1:] > 0] > 0).all()
    assert (augmented.entry_age > 0.1).any()
    assert not torch.equal(augmented.end_age, data.histories.end_age)


def test_overlong_history_is_cropped_to_its_start_or_end():
    rng = np.random.default_rng(0)
    typical_units = simulate_fleet(15, 60, rng)
    overlong_unit = replace(simulate_fleet(1, 5000, rng), names=np.array(["long"]))
    data = FleetDataModule(Dataset("uneven", Fleet.concatenate([typical_units, overlong_unit])), test=0)
    data.prepare(SequenceSampler(16), members=3)
    batches = [batch for member_batches in islice(data.build_training_epoch(), 10) for batch in member_batches]
    assert max(batch.is_valid.shape[1] for batch in batches) == MAX_HISTORY_STEP_COUNT
    final_lives = torch.cat([batch.remaining[batch.is_valid.sum(1) == MAX_HISTORY_STEP_COUNT, -1] for batch in batches])
    assert final_lives.min() < 0.1
    assert final_lives.max() > 20
