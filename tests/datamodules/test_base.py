"""The switch between plain batches and member batches."""

import pytest

from rul.core.errors import InputError
from rul.datamodules.fleet import FleetDataModule


@pytest.mark.parametrize(("hook", "argument"), [("setup", "fit"), ("teardown", "fit"), ("on_exception", OSError())])
def test_member_batches_are_served_from_request_until_end_of_run(pumps, prepare_data, hook, argument):
    data = prepare_data(pumps, members=3, augment=False)
    data.request_member_batches()
    assert len(next(iter(data.train_dataloader()))) == 3
    [test_batch] = data.test_dataloader()
    assert test_batch is pumps
    getattr(data, hook)(argument)
    windows, lives = next(iter(data.train_dataloader()))
    assert windows.shape == (len(lives), data.options.window, data.channels)


@pytest.mark.parametrize("seed", [-1, 2**32, 0.5, True])
def test_invalid_seed_is_rejected(pumps, seed):
    with pytest.raises(InputError, match=f"seed={seed} is not valid"):
        FleetDataModule(pumps, seed)
