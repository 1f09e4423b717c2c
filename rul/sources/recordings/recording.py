"""The types of a vibration recording, independent of its file format: channels of contiguous segments."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import nan

from rul.core.data_quality import DataQualityIssue
from rul.vibration.severity import VibrationUnit
from rul.vibration.signals import Signal

MAX_FILE_BYTES = 256_000_000  # also after decompression; bounds the memory of reading one file


class Quantity(Enum):
    """What a channel measures."""

    VIBRATION = auto()
    TIME = auto()
    SPEED = auto()  # in rpm
    PULSES = auto()  # a two-level signal, such as a tachometer's
    OTHER = auto()  # such as a temperature or a sound pressure


@dataclass(frozen=True)
class Segment:
    """Evenly spaced samples."""

    samples: Signal
    sample_rate: float = nan  # Hz; NaN where the file does not state it
    pause: float = 0.0  # seconds since the end of the channel's previous segment, if the file states them
    speeds: Signal | None = None  # the rpm at each sample, where that is known

    @property
    def duration(self) -> float:
        """In seconds."""
        return len(self.samples) / self.sample_rate


@dataclass(frozen=True)
class StoredChannel:
    """A channel as its file states it. Missing samples are NaN."""

    name: str
    segments: tuple[Segment, ...]
    unit_label: str = ""
    quantity: Quantity | None = None

    @property
    def sample_count(self) -> int:
        return count_samples(self.segments)


@dataclass(frozen=True)
class FileContent:
    """What a file states, before a rig is applied. Clocks and speeds are not among its channels."""

    channels: tuple[StoredChannel, ...]
    rpm: float | None = None
    speed_channel: StoredChannel | None = None
    rounded_steps: tuple[float, ...] = ()  # seconds between samples, where the file may round them to six decimals
    issues: tuple[DataQualityIssue, ...] = ()


@dataclass(frozen=True)
class VibrationChannel:
    """A channel to diagnose. Its segments have a sample rate and no missing samples, and there may be none."""

    number: int  # from 1, among all of the file's channels
    segments: tuple[Segment, ...]
    unit: VibrationUnit | None
    sample_count: int  # in the file, with the missing ones
    missing_count: int  # samples that were interpolated, or that are in no segment

    @property
    def longest_segment(self) -> Segment:
        return get_longest_segment(self.segments)


@dataclass(frozen=True)
class Recording:
    """A file's vibration channels, in their units, and the issues that reading it raised."""

    channel_names: tuple[str, ...]  # of all of the file's channels
    channels: tuple[VibrationChannel, ...]  # those that the rig selects
    non_vibration_numbers: frozenset[int]
    rpm: float | None
    issues: tuple[DataQualityIssue, ...]


def count_samples(segments: Iterable[Segment]) -> int:
    """Return the total length of `segments`."""
    return sum(len(segment.samples) for segment in segments)


def get_longest_segment(segments: Sequence[Segment]) -> Segment:
    """Return the first of `segments` with the largest sample count."""
    return max(segments, key=lambda segment: len(segment.samples))


def build_vibration_channels(
    samples: Signal, names: Sequence[str], sample_rate: float = nan
) -> tuple[StoredChannel, ...]:
    """Return a channel for each row of `samples`, for a layout that holds only vibration. `sample_rate` is in Hz."""
    return tuple(
        StoredChannel(name, (Segment(row, sample_rate),), quantity=Quantity.VIBRATION)
        for name, row in zip(names, samples, strict=True)
    )
