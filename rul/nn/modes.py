"""Temporary switching of a network to evaluation mode."""

from collections.abc import Iterator
from contextlib import contextmanager

from torch import nn


@contextmanager
def use_eval_mode(network: nn.Module) -> Iterator[None]:
    """Put `network` in evaluation mode, and afterwards restore the mode of each submodule individually."""
    was_training = {module: module.training for module in network.modules()}
    network.eval()
    try:
        yield
    finally:
        for module, training in was_training.items():
            module.training = training
