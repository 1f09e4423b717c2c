"""Universal File Format, dataset 58 and its binary form 58b."""

import re
from pathlib import Path

import numpy as np

from rul.core.errors import InputError
from rul.core.io.text import TextFile
from rul.sources.recordings.recording import FileContent, Quantity, Segment, StoredChannel
from rul.sources.recordings.timestamps import TimeAxis
from rul.sources.recordings.waveforms import (
    build_waveform_content,
    compute_stated_rate,
    is_frequency_axis,
    parse_axis_unit,
)

_FUNCTION_DATASET = 58
_DATASET_HEADER = re.compile(r"^ {4}-1 *\n {4}58b?\b.*\n.*[a-zA-Z]", re.MULTILINE)
# Codes of dataset 58, where 0 is "unknown" and 1 is "general".
_TIME_FUNCTION_TYPES = (0, 1)
_TIME_AXIS_TYPES = (0, 17)
# Displacement, velocity, acceleration and time are classified by unit and samples. Unlisted ordinates are OTHER.
_QUANTITY_BY_ORDINATE_TYPE = {**dict.fromkeys((0, 1, 8, 11, 12, 17)), 19: Quantity.SPEED}


def is_uff(text: TextFile) -> bool:
    """Return True if `text` has the header of a dataset 58 near its start."""
    return bool(_DATASET_HEADER.search(text.head))


def read_uff(path: Path) -> FileContent:
    """Read each time response in `path` as a channel."""
    import pyuff

    file = pyuff.UFF(str(path))
    if not file.get_n_sets():
        raise InputError("The file is damaged, or not a universal file.")
    channels = []
    skipped_names = []
    is_truncated = not path.read_bytes().rstrip(b"\0\x1a \r\n").endswith(b"    -1")  # pyuff skips an unclosed dataset
    for index in np.flatnonzero(file.get_set_types() == _FUNCTION_DATASET).tolist():
        dataset = file.read_sets(index)
        name = next(
            (name for name in (dataset["rsp_ent_name"], dataset["id1"]) if name.upper() not in ("", "NONE")), ""
        )
        axis_label = dataset["abscissa_axis_units_lab"]
        is_time_response = (
            dataset["func_type"] in _TIME_FUNCTION_TYPES and dataset["abscissa_spec_data_type"] in _TIME_AXIS_TYPES
        )
        if not is_time_response or is_frequency_axis(axis_label) or np.iscomplexobj(dataset["data"]):
            skipped_names.append(name or f"dataset {index + 1}")
            continue
        samples = np.asarray(dataset["data"][: dataset["num_pts"]], np.float64)
        is_truncated |= len(samples) < dataset["num_pts"]
        seconds_per_unit = parse_axis_unit(axis_label)
        if dataset["abscissa_spacing"]:
            segments: tuple[Segment, ...] = (
                Segment(samples, compute_stated_rate(dataset["abscissa_inc"], seconds_per_unit)),
            )
        else:
            segments = TimeAxis(dataset["x"][: len(samples)], seconds_per_unit).split_samples(samples)
        quantity = _QUANTITY_BY_ORDINATE_TYPE.get(dataset["ordinate_spec_data_type"], Quantity.OTHER)
        channels.append(StoredChannel(name, segments, dataset["ordinate_axis_units_lab"], quantity))
    return build_waveform_content(channels, skipped_names, is_truncated)
