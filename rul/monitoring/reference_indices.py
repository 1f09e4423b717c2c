"""The health indices that the OACYCBD paper compares, along one channel of a series of recordings."""

from collections.abc import Callable
from pathlib import Path
from typing import Literal

import pandas as pd

from rul.core.errors import InputError
from rul.sources.recordings.reader import read_recording
from rul.sources.rig import Rig
from rul.vibration.deconvolution.cyclostationary import acycbd, oacycbd
from rul.vibration.indices import peak_health_index, root_mean_square
from rul.vibration.signals import Signal, remove_dc_offset

IndexName = Literal["rms", "acycbd_rms", "oacycbd_peak", "health_index"]

# The indices that are not in the health table. Their filters have unit norm.
_DECONVOLUTION_INDICES: dict[str, Callable[[Signal, float], float]] = {
    "acycbd_rms": lambda signal, sample_rate: root_mean_square(acycbd(signal, sample_rate).signal),
    "oacycbd_peak": lambda signal, sample_rate: peak_health_index(oacycbd(signal, sample_rate).signal),
}


def compute_index_curve(directory: Path, rig: Rig, table: pd.DataFrame, index: IndexName, channel: int) -> pd.DataFrame:
    """Return the columns `snapshot` and `value` of one index.

    Args:
        directory: The directory of recordings.
        rig: The description of the machine.
        table: The health table of `directory`.
        index: The index to compute.
        channel: The channel's number, from 1.

    Raises:
        InputError: `table` has no row for `channel`.
    """
    rows = table.query(f"channel == {channel}")
    if rows.empty:
        raise InputError(f"{directory} has no usable channel {channel}.")
    if index not in _DECONVOLUTION_INDICES:
        return pd.DataFrame({"snapshot": rows.snapshot, "value": rows[index]})
    values = []
    for file_name in rows.file:
        channels = read_recording(directory / file_name, rig).channels
        segment = next(candidate for candidate in channels if candidate.number == channel).longest_segment
        values.append(_DECONVOLUTION_INDICES[index](remove_dc_offset(segment.samples), segment.sample_rate))
    return pd.DataFrame({"snapshot": rows.snapshot, "value": values})
