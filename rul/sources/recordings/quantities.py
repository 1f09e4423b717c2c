"""Classification of a channel by its unit, its name and its samples.

A channel that is not vibration does not affect the condition, so an ambiguous channel counts as vibration.
"""

import re
from collections.abc import Sequence

import numpy as np

from rul.sources.recordings.recording import Quantity, StoredChannel, get_longest_segment
from rul.sources.recordings.signal_units import parse_unit
from rul.sources.table.parsing import names
from rul.vibration.signals import Signal
from rul.vibration.speed import is_pulse_train

_MIN_CLOCK_LENGTH = 20  # samples; a shorter signal may be monotonic by chance
MAX_PARAMETER_LENGTH = 500  # an array without a sample rate and with at most this many values is metadata
_MAX_PROCESS_RATE_HZ = 100  # of a slow process variable that is logged beside the vibration
MAX_SPECTRUM_FRACTION = 0.6  # of the longest signal's length; its spectrum has half as many values
_MIN_CLOCK_CORRELATION = 0.99  # with the row index; allows for jitter
_MIN_INCREASES_PER_DECREASE = 20  # allows for occasional resets of a clock
_MIN_UNIPOLAR_RATIO = 0.9  # |sum| over the sum of magnitudes; allows for noise around zero
_TIME_WORDS = {"t", "time", "timestamp", "zeit", "temps"}
_VIBRATION_WORD = re.compile(r"acc|vib|vel")
_SENSOR_WORDS = {"mic", "microphone", "tach", "tacho", "tachometer", "keyphasor", "phasor"}
_PULSE_WORDS = {"pulse", "pulses", "trigger", "encoder"}  # only as a whole name: "encoder side" may be a bearing
_PROCESS_WORDS = {"temp", "temperature", "humidity", "pressure", "current", "torque", "flow", "speed"}
_STATED_SPEED = re.compile(r"\d{3}[ _-]?rpm|rpm[ _=-]?\d{3}", re.IGNORECASE)


def classify_channel(channel: StoredChannel, channels: Sequence[StoredChannel]) -> Quantity:
    """Return the quantity of `channel`, one of a file's `channels`."""
    unit = parse_unit(channel.unit_label)
    stated_quantity = channel.quantity or (unit.quantity if unit else None)
    has_vibration_unit = bool(unit and unit.base)
    segment = get_longest_segment(channel.segments)
    samples = segment.samples[np.isfinite(segment.samples)]
    words = _split_words(channel.name)
    is_named_vibration = any(map(_VIBRATION_WORD.match, words))

    if _is_clock(samples, bool(_TIME_WORDS & {*words}), has_vibration_unit or is_named_vibration):
        return Quantity.TIME
    if stated_quantity is Quantity.OTHER:
        return Quantity.OTHER
    if is_pulse_train(samples):
        return Quantity.PULSES
    if is_named_vibration:
        return Quantity.VIBRATION
    is_named_speed = "rpm" in words and not _STATED_SPEED.search(channel.name) and not has_vibration_unit
    if (stated_quantity is Quantity.SPEED or is_named_speed) and _is_unipolar(samples):
        return Quantity.SPEED
    if _SENSOR_WORDS & {*words} and (len(words) == 1 or not has_vibration_unit):
        return Quantity.OTHER
    if len(words) == 1 and words[0] in _PULSE_WORDS:
        return Quantity.OTHER
    if _PROCESS_WORDS & {*words[:1], *words[-1:]} and _is_unipolar(samples):
        is_slow = segment.sample_rate <= _MAX_PROCESS_RATE_HZ
        return Quantity.OTHER if len(words) == 1 or is_slow or not has_vibration_unit else Quantity.VIBRATION
    if not has_vibration_unit and _is_auxiliary(channel, samples, channels):
        return Quantity.OTHER
    return Quantity.VIBRATION


def _split_words(name: str) -> list[str]:
    """Return the lower-case words of `name`, without digits and without text in brackets."""
    return [word for word in names.split_words(re.sub(r"[(\[].*?[)\]]", " ", name)) if not word.isdigit()]


def _is_clock(samples: Signal, is_named_time: bool, is_stated_vibration: bool) -> bool:
    """A clock or a row number never decreases. One that is named as a time may be reset, or jitter."""
    if len(samples) <= _MIN_CLOCK_LENGTH or np.ptp(samples) == 0:
        return False
    if is_named_time:
        correlation = np.corrcoef(samples, np.arange(len(samples)))[0, 1]
        return bool(correlation > _MIN_CLOCK_CORRELATION or _is_mostly_increasing(samples))
    return not is_stated_vibration and bool((samples[1:] >= samples[:-1]).all())


def _is_mostly_increasing(samples: Signal) -> bool:
    increase_count = np.count_nonzero(samples[1:] > samples[:-1])
    decrease_count = np.count_nonzero(samples[1:] < samples[:-1])
    return bool(increase_count > _MIN_INCREASES_PER_DECREASE * decrease_count)


def _is_unipolar(samples: Signal) -> bool:
    """Whether the samples keep one sign, apart from noise. Vibration oscillates around zero."""
    total_magnitude = np.abs(samples).sum(dtype=np.float64)
    return bool(samples.size and abs(samples.sum(dtype=np.float64)) >= _MIN_UNIPOLAR_RATIO * total_magnitude)


def _is_auxiliary(channel: StoredChannel, samples: Signal, channels: Sequence[StoredChannel]) -> bool:
    """Whether it is a slow process variable, an array of parameters or a spectrum, beside a faster or longer signal."""
    sample_rate = channel.segments[0].sample_rate
    if sample_rate <= _MAX_PROCESS_RATE_HZ:
        return any(other.segments[0].sample_rate > _MAX_PROCESS_RATE_HZ for other in channels)
    if channel.sample_count >= MAX_SPECTRUM_FRACTION * max(other.sample_count for other in channels):
        return False
    if np.isnan(sample_rate) and channel.sample_count <= MAX_PARAMETER_LENGTH:
        return True
    # A spectrum is non-negative and has peaks, unlike a signal with an offset.
    return bool(samples.size and samples.min() >= 0 and samples.mean() < 2 * samples.std())
