"""The demo_bearing input: a simulated machine whose drive-end bearing degrades, for examples that run offline."""

import shutil
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from rul.sources.rig import Rig
from rul.vibration.signals import Signal
from rul.vibration.simulation import simulate_background_vibration, simulate_defect_vibration

_FAULT_LOCATIONS = ("outer_race", "inner_race", "ball")
_PHASE_LENGTH_RANGE = (50, 110)  # snapshots, of the healthy and of the degrading phase
_SAMPLE_COUNT = 4096
_HEALTHY_RMS = 0.1
_INITIAL_SEVERITY = 0.4  # RMS of the defect, relative to the healthy RMS
_SEVERITY_GROWTH = 12.5  # factor from onset to failure, where the severity is 5
_CROSS_TALK = 0.25  # fraction of the defect's amplitude that reaches the fan end
_CACHE_DIRECTORY_NAME = "simulated-bearings-1"  # increment when the simulation changes
_LOCK_TIMEOUT_SECONDS = 10  # another process writes a bearing in less than 1 s


@dataclass(frozen=True)
class SimulatedBearing:
    """A bearing whose `fault` appears in snapshot `onset`, and grows in random steps until the last snapshot, `life`.

    Snapshots are numbered from 1.
    """

    seed: int
    fault: str
    onset: int
    life: int

    @classmethod
    def from_seed(cls, seed: int) -> Self:
        """Return the bearing for `seed`. Consecutive seeds cycle through the fault locations."""
        rng = np.random.default_rng(seed)
        onset = int(rng.integers(*_PHASE_LENGTH_RANGE))
        life = onset + int(rng.integers(*_PHASE_LENGTH_RANGE))
        return cls(seed, _FAULT_LOCATIONS[seed % len(_FAULT_LOCATIONS)], onset, life)

    def simulate_snapshots(self) -> Signal:
        """Return the accelerations of the demo rig, with shape (snapshot, channel, sample)."""
        rig = Rig.from_name("demo")
        rng = np.random.default_rng([self.seed, 1])
        assert rig.rpm and rig.sample_rate
        sampling = (rig.rpm / 60, _SAMPLE_COUNT, rig.sample_rate)
        damage = rng.gamma(1.0, size=self.life - self.onset + 1).cumsum()
        severities = np.concatenate(
            [np.zeros(self.onset - 1), _INITIAL_SEVERITY * _SEVERITY_GROWTH ** (damage / damage[-1])]
        )
        snapshots = np.array([[simulate_background_vibration(rng, *sampling) for _ in range(2)] for _ in severities])
        for snapshot, severity in zip(snapshots, severities, strict=True):
            defect = simulate_defect_vibration(rng, self.fault, rig.compute_fault_orders(), *sampling)
            snapshot += np.outer([severity, severity * _CROSS_TALK], defect)
        return np.asarray(_HEALTHY_RMS * snapshots)


def get_cached_directory(seed: int = 0) -> Path:
    """Return a directory with the recordings of the bearing for `seed`, and write them if they are missing or corrupt.

    It is in the user's cache directory. If that is not writable, it is a temporary directory of this process.
    """
    try:
        return _ensure_recordings(user_cache_path("rul"), seed)
    except OSError:
        return _ensure_recordings(Path(_get_temporary_directory().name), seed)


def is_simulated(path: Path) -> bool:
    """Return True if `path` is a simulated recording or a directory of them, including a copy."""
    return path.name.startswith("simulated_") or (path.is_dir() and any(path.glob("simulated_*.npy")))


@cache
def _get_temporary_directory() -> TemporaryDirectory[str]:
    return TemporaryDirectory(prefix="rul-")


def _ensure_recordings(root: Path, seed: int) -> Path:
    directory = root / _CACHE_DIRECTORY_NAME / f"simulated_bearing_{seed}"
    if _is_intact(directory):
        return directory
    directory.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(directory.parent.with_suffix(".lock"), timeout=_LOCK_TIMEOUT_SECONDS):
        if not _is_intact(directory):
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            for number, snapshot in enumerate(SimulatedBearing.from_seed(seed).simulate_snapshots(), 1):
                np.save(directory / f"simulated_{number:03}.npy", snapshot.T.astype(np.float32))
            directory.with_suffix(".crc").write_bytes(_compute_checksum(directory))
    return directory


def _is_intact(directory: Path) -> bool:
    try:
        return directory.with_suffix(".crc").read_bytes() == _compute_checksum(directory)
    except OSError:
        return False


def _compute_checksum(directory: Path) -> bytes:
    return b" ".join(b"%x" % zlib.crc32(path.read_bytes()) for path in sorted(directory.iterdir()))
