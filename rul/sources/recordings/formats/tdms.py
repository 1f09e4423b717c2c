"""National Instruments TDMS files."""

from math import nan
from pathlib import Path

import numpy as np

from rul.sources.recordings.file_content import build_stored_channel
from rul.sources.recordings.recording import FileContent
from rul.sources.recordings.waveforms import (
    build_waveform_content,
    compute_stated_rate,
    is_frequency_axis,
    parse_axis_unit,
)


def read_tdms(path: Path) -> FileContent:
    """Read the numeric channels of all groups in `path`."""
    from nptdms import TdmsFile

    file = TdmsFile.read(path)
    channels = []
    skipped_names = []
    for group in file.groups():
        for channel in group.channels():
            name = f"{group.name} {channel.name}" if len(file.groups()) > 1 else channel.name
            axis_label = channel.properties.get("wf_xunit_string", "")
            sample_rate = compute_stated_rate(channel.properties.get("wf_increment", nan), parse_axis_unit(axis_label))
            unit_label = channel.properties.get("unit_string") or channel.properties.get("NI_UnitDescription", "")
            values = channel[:]
            if values.dtype.kind == "M" and values.size:
                channels.append(build_stored_channel(name, (values - values[0]) / np.timedelta64(1, "s"), nan, "s"))
            elif is_frequency_axis(axis_label) or (values.size and values.dtype.kind not in "iuf"):
                skipped_names.append(name)
            else:
                channels.append(
                    build_stored_channel(name, values if values.size else np.empty(0), sample_rate, unit_label)
                )
    return build_waveform_content(channels, skipped_names, file.file_status.incomplete_final_segment)
