import numpy as np
import pytest

from rul.vibration.simulation import simulate_impacts


@pytest.fixture(scope="session")
def simulate_impulse_train():
    """A function that returns 1 s at 20 kHz of a periodically excited resonance in white noise."""

    def simulate(frequency, noise_std, seed=0, decay=900):
        rng = np.random.default_rng(seed)
        times = np.arange(rng.uniform(0, 1 / frequency), 1, 1 / frequency)
        return simulate_impacts(times, np.ones(len(times)), 20_000, 20_000, 3000, decay) + rng.normal(
            0, noise_std, 20_000
        )

    return simulate
