"""Assembly of a file's arrays into channels. Clocks give segments and sample rates; a speed column gives the rpm."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

import numpy as np

from rul.core.errors import InputError
from rul.sources.recordings.quantities import classify_channel
from rul.sources.recordings.recording import FileContent, Quantity, Segment, StoredChannel
from rul.sources.recordings.signal_units import find_unit_label, parse_unit
from rul.sources.recordings.timestamps import TimeAxis

MAX_CHANNEL_COUNT = 64  # more columns suggest a transposed table or a table of features


def validate_channel_count(column_count: int) -> None:
    """Raise `InputError` if `column_count` exceeds MAX_CHANNEL_COUNT."""
    if column_count > MAX_CHANNEL_COUNT:
        raise InputError(
            f"The file has {column_count:,} columns. A recording has one column per channel, "
            f"{MAX_CHANNEL_COUNT} at most."
        )


def to_channel_rows(array: np.ndarray) -> np.ndarray:
    """Return `array` with shape (channel, sample). Its longer axis is taken as time.

    Raises:
        InputError: `array` is empty, is not numeric, or has more than two axes.
    """
    matrix = np.atleast_2d(np.squeeze(array))
    if matrix.ndim > 2 or matrix.dtype.kind not in "iuf" or not matrix.size:
        raise InputError(
            f"The file contains {array.dtype} of shape {array.shape}, not a column of numbers per channel."
        )
    return matrix if matrix.shape[0] <= matrix.shape[1] else matrix.T


def build_stored_channel(
    name: str, values: np.ndarray, sample_rate: float = nan, unit_label: str = ""
) -> StoredChannel:
    """Return a channel of one segment. `sample_rate` is in Hz, or NaN if the file does not state it."""
    return StoredChannel(name, (Segment(np.asarray(values, np.float64), sample_rate),), unit_label)


def build_file_content(stored_channels: Sequence[StoredChannel]) -> FileContent:
    """Classify a file's channels, apply its clocks to them, and give each a unique name."""
    validate_channel_count(len(stored_channels))
    names = {channel.name for channel in stored_channels}
    stored_channels = [replace(channel, unit_label=_get_unit_label(channel, names)) for channel in stored_channels]
    stored_channels = [
        replace(channel, quantity=classify_channel(channel, stored_channels)) for channel in stored_channels
    ]
    channels: dict[str, StoredChannel] = {}
    speed_channel = None
    for channel in _apply_clocks(stored_channels):
        if channel.quantity is Quantity.SPEED:
            speed_channel = channel
            continue
        default_name = f"channel {len(channels) + 1}"
        name = f"{channel.name} ({default_name})" if channel.name in channels else channel.name or default_name
        channels[name] = replace(channel, name=name)
    if not channels:
        raise InputError("The file has no column that could be vibration.")
    if speed_channel is None:
        return FileContent(tuple(channels.values()))
    speeds = np.concatenate([segment.samples for segment in speed_channel.segments])
    return FileContent(tuple(channels.values()), float(np.median(np.abs(speeds[np.isfinite(speeds)]))), speed_channel)


def _get_unit_label(channel: StoredChannel, names: set[str]) -> str:
    if parse_unit(channel.unit_label):
        return channel.unit_label
    # A name that ends in "g" next to one that ends in "f" is a letter in a sequence, not a unit.
    is_letter_sequence = channel.name[-1:] in "gG" and {channel.name[:-1] + "f", channel.name[:-1] + "F"} & names
    return "" if is_letter_sequence else find_unit_label(channel.name)


def _apply_clocks(stored_channels: Sequence[StoredChannel]) -> list[StoredChannel]:
    """Return the channels but the clocks. Each is split by the nearest preceding clock of its length, or the first."""
    clocks = [index for index, channel in enumerate(stored_channels) if _is_usable_clock(channel)]
    axes: dict[int, TimeAxis] = {}
    channels = []
    for index, channel in enumerate(stored_channels):
        if channel.quantity is Quantity.TIME:
            continue
        matches = [clock for clock in clocks if stored_channels[clock].sample_count == channel.sample_count]
        matches = [clock for clock in matches if _get_clock_unit(stored_channels[clock]) > 0] or matches
        # The irregular clock of a slow process variable must not reject the file.
        is_slow = channel.quantity is Quantity.OTHER and channel.sample_count < max(
            other.sample_count for other in stored_channels
        )
        if matches and len(channel.segments) == 1 and not is_slow:
            clock = max((clock for clock in matches if clock < index), default=matches[0])
            if clock not in axes:
                axes[clock] = TimeAxis(
                    stored_channels[clock].segments[0].samples, _get_clock_unit(stored_channels[clock])
                )
            segment = channel.segments[0]
            channel = replace(channel, segments=axes[clock].split_samples(segment.samples, segment.sample_rate))
        channels.append(channel)
    return channels


def _is_usable_clock(channel: StoredChannel) -> bool:
    """A monotonic column without a unit that repeats its values may be any slow trend, so its steps are not gaps."""
    if channel.quantity is not Quantity.TIME or len(channel.segments) > 1:
        return False
    return _get_clock_unit(channel) > 0 or bool(np.diff(channel.segments[0].samples).all())


def _get_clock_unit(channel: StoredChannel) -> float:
    """Return the clock's unit in seconds, or NaN. It is never guessed."""
    unit = parse_unit(channel.unit_label)
    return unit.factor if unit and unit.quantity is Quantity.TIME else nan
