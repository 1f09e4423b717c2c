"""Blind deconvolution against pysdkit 0.5.0 and against the claims of the OACYCBD paper. It requires IMS test 2.

pip install --no-deps pysdkit==0.5.0
python -m benchmarks.deconvolution [speed] [reading] [impulses]
"""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from rul import vibration
from rul.sources.datasets import ims
from rul.sources.recordings.reader import read_recording
from rul.sources.rig import Rig
from rul.vibration.signals import Signal
from rul.vibration.simulation import simulate_impacts

RIG = Rig.from_name("ims")
SAMPLE_RATE = 20_480
ONSET_INDEX = 532
IMPULSE_FREQUENCY_HZ = 12.5
TRIAL_COUNT = 20
FREQUENCY_TOLERANCE_HZ = 0.5
# The sample rate in Hz, and standard deviations of noise up to one at which every method fails.
IMPULSE_CASES = {
    "on a bin (2 s)": (10_000, (0.1, 0.55, 0.85, 1.0)),
    "between bins (1 s)": (20_000, (0.1, 0.4, 0.55, 0.7)),
}


def run_pysdkit(signal: Signal, sample_rate: float) -> vibration.Deconvolution:
    from pysdkit.utils.deconvolution import acycbd

    taps, output, log = acycbd(signal, sample_rate, filter_size=40)
    return vibration.Deconvolution(output, taps, log["f_est"][-1], np.ravel(log["kappa"])[-1], log["count"])


METHODS = {"pysdkit": run_pysdkit, "ACYCBD": vibration.acycbd, "OACYCBD": vibration.oacycbd}


def list_snapshots() -> list[Path]:
    return sorted(ims.fetch_directory(2).iterdir())


def measure_cpu_seconds(function: Callable[..., object], *arguments: object, repeat_count: int = 1) -> float:
    """Return the minimum CPU time of `repeat_count` calls of `function` with `arguments`."""

    def measure_once() -> float:
        start_time = time.process_time()
        function(*arguments)
        return time.process_time() - start_time

    return min(measure_once() for _ in range(repeat_count))


def measure_speed() -> pd.DataFrame:
    """Channel 1 of every 50th snapshot, before and after the onset. The time per iteration includes the setup."""
    rows = []
    for index, path in list(enumerate(list_snapshots()))[25::50]:
        signal = read_recording(path, RIG).channels[0].longest_segment.samples
        state = "healthy" if index < ONSET_INDEX else "damaged"
        for name, method in METHODS.items():
            iterations = method(signal, SAMPLE_RATE).iterations
            rows.append(
                (state, name, iterations, 1000 * measure_cpu_seconds(method, signal, SAMPLE_RATE, repeat_count=2))
            )
    table = pd.DataFrame(rows, columns=["bearing", "method", "iterations", "ms per recording"])
    table = table.groupby(["bearing", "method"], sort=False).mean()
    table["ms per iteration"] = table["ms per recording"] / table["iterations"]
    for unit in ("per recording", "per iteration"):
        table[f"times faster {unit}"] = table[f"ms {unit}"].xs("pysdkit", level="method") / table[f"ms {unit}"]
    return table


def measure_reading() -> pd.DataFrame:
    """Reading all files of test 2."""
    readers: dict[str, Callable[[Path], object]] = {
        "pandas.read_csv": lambda path: pd.read_csv(path, sep="\t", header=None),
        "rul": lambda path: read_recording(path, RIG),
    }
    paths = list_snapshots()
    seconds = pd.Series(
        {name: sum(measure_cpu_seconds(read, path, repeat_count=2) for path in paths) for name, read in readers.items()}
    )
    return pd.DataFrame({"seconds": seconds, "times faster": seconds["pandas.read_csv"] / seconds})


def simulate_impulse_train(seed: int, sample_rate: int, noise: float) -> Signal:
    """Return 20,000 samples of a resonance of amplitude 1, excited at 12.5 Hz, in white noise of deviation `noise`."""
    rng = np.random.default_rng(seed)
    sample_count = 20_000
    times = np.arange(rng.uniform(0, 1 / IMPULSE_FREQUENCY_HZ), sample_count / sample_rate, 1 / IMPULSE_FREQUENCY_HZ)
    train = simulate_impacts(
        times, np.ones(len(times)), sample_count, sample_rate, 0.15 * sample_rate, 0.04 * sample_rate
    )
    return train + rng.normal(0, noise, sample_count)


def score_impulse_trains() -> pd.DataFrame:
    """The fraction of frequencies within 0.5 Hz, and the envelope spectrum's peak there for an output of unit RMS."""
    rows = []
    for case, (sample_rate, noise_levels) in IMPULSE_CASES.items():
        for noise in noise_levels:
            for seed in range(TRIAL_COUNT):
                for name, method in METHODS.items():
                    result = method(simulate_impulse_train(seed, sample_rate, noise), sample_rate)
                    spectrum = vibration.envelope_spectrum(result.signal / result.signal.std(), sample_rate)
                    peak = spectrum.amplitude[
                        np.abs(spectrum.frequency - IMPULSE_FREQUENCY_HZ) <= FREQUENCY_TOLERANCE_HZ
                    ].max()
                    rows.append(
                        (
                            case,
                            noise,
                            name,
                            abs(result.cyclic_frequency - IMPULSE_FREQUENCY_HZ) <= FREQUENCY_TOLERANCE_HZ,
                            peak,
                        )
                    )
    for name, method in METHODS.items():
        noises = (
            np.random.default_rng(seed).normal(size=20_000)
            for seed in range(TRIAL_COUNT if method is run_pysdkit else 1000)
        )
        has_frequency = [np.isfinite(method(noise, 20_000).cyclic_frequency) for noise in noises]
        print(f"{name} reports a frequency in {sum(has_frequency)} of {len(has_frequency)} recordings of pure noise")
    trials = pd.DataFrame(rows, columns=["case", "noise", "method", "correct", "peak"])
    return trials.pivot_table(["correct", "peak"], ["case", "noise"], "method", sort=False)


if __name__ == "__main__":
    parts = {"speed": measure_speed, "reading": measure_reading, "impulses": score_impulse_trains}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            print(parts[name].__doc__, parts[name]().round(3).to_string(), sep="\n", end="\n\n", flush=True)
