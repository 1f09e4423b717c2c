from datetime import date, timedelta

import numpy as np
import pytest
from scipy.signal import butter, lfilter

from rul.sources.rig import Rig
from rul.vibration.simulation import simulate_background_vibration, simulate_defect_vibration


@pytest.fixture(scope="session")
def rig():
    return Rig.from_name("demo")


@pytest.fixture(scope="session")
def write_recordings(rig):
    """A function that writes 001.npy and so on. `get_defects` gives a snapshot's (fault, RMS by channel) pairs."""

    def write(directory, count, get_defects=lambda number: [], channel_count=1, rpm=lambda number: 1800):
        directory.mkdir(exist_ok=True)
        for number in range(1, count + 1):
            rng = np.random.default_rng(number)
            acquisition = (rpm(number) / 60, 3000, rig.sample_rate)
            samples = np.array([simulate_background_vibration(rng, *acquisition) for _ in range(channel_count)])
            for fault, levels in get_defects(number):
                samples += np.outer(
                    levels, simulate_defect_vibration(rng, fault, rig.compute_fault_orders(), *acquisition)
                )
            speed = "" if rpm(1) == rpm(2) else f"_{rpm(number)}rpm"
            np.save(directory / f"{number:03}{speed}.npy", samples * (rpm(number) / 1800) ** 2)
        return directory

    return write


class SimulatedMachine:
    """Simulates recordings at an RMS of 1. The seed sets their length, their scale and the machine's spectrum."""

    def __init__(self, rig, directory, seed, kind):
        self.rig = rig
        self.directory = directory
        self.rng = np.random.default_rng(seed)
        self.kind = kind or ("tones", "resonances", "gear")[seed % 3]
        self.sample_count = self.rng.choice([2048, 2560])
        self.scale = 10 ** self.rng.uniform(-3, 2)
        self.time = np.arange(self.sample_count) / rig.sample_rate

    def simulate_noise(self, *band):
        white = self.rng.normal(size=self.sample_count)
        filtered = lfilter(*butter(1, band, "band"), white) if band else white
        return filtered / filtered.std()

    def simulate_tone(self, frequency):
        return np.sin(2 * np.pi * (frequency * self.time + self.rng.random()))

    def simulate_healthy(self, rpm=1800):
        components = {
            "tones": lambda: self.simulate_tone(rpm / 60) + 0.7 * self.simulate_tone(19 * rpm / 60),
            "gear": lambda: self.simulate_tone(41 * rpm / 60),
            "resonances": lambda: 3 * self.simulate_noise(0.2, 0.25) + 3 * self.simulate_noise(0.6, 0.65),
            "toneless": lambda: 0,
        }
        signal = self.simulate_noise() + components[self.kind]()
        return signal / signal.std()

    def simulate_impacts(self, amplitude=12, rpm=1800):
        acquisition = rpm / 60, self.sample_count, self.rig.sample_rate
        return self.simulate_healthy(rpm) + amplitude * simulate_defect_vibration(
            self.rng, "outer_race", self.rig.compute_fault_orders(), *acquisition
        )

    def simulate_broadband(self, amplitude=6, rpm=1800):
        return self.simulate_healthy(rpm) + amplitude * self.simulate_noise()

    def simulate_noise_floor(self):
        return 0.02 * self.simulate_noise()

    def simulate_hum(self):
        return 0.01 * self.simulate_noise() + 0.03 * self.simulate_tone(50) + 0.01 * self.simulate_tone(150)

    def simulate_zeros(self):
        return np.zeros(self.sample_count)

    def write_recordings(self, *phases, name=""):
        """Add a file a day from 1 January 2026. A phase is a file count, and then a simulator for each channel."""
        self.directory.mkdir(exist_ok=True)
        for count, *channels in phases:
            for _ in range(count):
                day = date(2026, 1, 1) + timedelta(len(list(self.directory.iterdir())))
                np.save(
                    self.directory / f"{day}{name}.npy",
                    self.scale * np.array([simulate_channel() for simulate_channel in channels]),
                )
        return self.directory


@pytest.fixture
def make_machine(rig, tmp_path):
    return lambda seed=0, kind=None: SimulatedMachine(rig, tmp_path / f"machine {seed}", seed, kind)
