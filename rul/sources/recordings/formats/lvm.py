"""LabVIEW measurement files (.lvm)."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from math import nan
from typing import Any, NamedTuple

import numpy as np

from rul.core.io.text import TextFile
from rul.sources.recordings.recording import FileContent, Segment, StoredChannel
from rul.sources.recordings.timestamps import TimeAxis, compute_sample_rate
from rul.sources.recordings.waveforms import (
    build_waveform_content,
    parse_axis_unit,
)
from rul.vibration.signals import Signal

_CHUNK_CHARACTER_COUNT = 1 << 24
_SPECIAL_BLOCK = re.compile(r"^\*{3}Start_Special\*{3}.*?^\*{3}End_Special\*{3}[^\n]*\n?", re.MULTILINE | re.DOTALL)
_REPEATED_BLANK_LINES = re.compile(r"^([\t,]?\n)(?:[\t,]?\n)+", re.MULTILINE)
_STEP_RESOLUTION_SECONDS = 1e-6  # Delta_X is often written with six decimals
_START_TOLERANCE = 0.05  # of a block's duration, within which the next block continues it


class _Block(NamedTuple):
    """One channel under one segment header."""

    name: str
    unit_label: str
    samples: Signal
    timestamps: Signal  # NaN if the file has none
    step: float  # seconds between samples
    start_time: float  # seconds since midnight
    is_truncated: bool


def is_lvm(text: TextFile) -> bool:
    """Return True if `text` begins with the header of a LabVIEW measurement file."""
    return text.head.startswith("LabVIEW Measurement")


def read_lvm(text: TextFile) -> FileContent:
    """Read `text`. Blocks with the same name become the segments of one channel."""
    from lvm_read import read_str  # its `read` would load a pickle stored next to the file

    content = _SPECIAL_BLOCK.sub("", "".join(text.iter_chunks(_CHUNK_CHARACTER_COUNT)))
    file = read_str(_REPEATED_BLANK_LINES.sub(r"\1", content))
    blocks_by_channel: dict[tuple[str, str, int], list[_Block]] = defaultdict(list)
    skipped_names: list[str] = []
    for index in range(file["Segments"]):
        name_counts: Counter[str] = Counter()
        for block in _iter_blocks(file[index], file.get("X_Columns", "One"), skipped_names):
            name_counts[block.name] += 1
            blocks_by_channel[block.name, block.unit_label, name_counts[block.name]].append(block)
    channels = [
        StoredChannel(name, tuple(_iter_segments(blocks)), unit_label)
        for (name, unit_label, _), blocks in blocks_by_channel.items()
    ]
    all_blocks = [block for blocks in blocks_by_channel.values() for block in blocks]
    file_content = build_waveform_content(channels, skipped_names, any(block.is_truncated for block in all_blocks))
    return replace(file_content, rounded_steps=tuple({block.step for block in all_blocks}))


def _iter_blocks(segment: Mapping[str, Any], x_columns: str, skipped_names: list[str]) -> Iterator[_Block]:
    """Yield the waveforms under one header, and append the names of its spectra to `skipped_names`."""
    names = segment["Channel names"]
    columns = np.full((len(names), len(segment["data"])), nan)
    columns[: segment["data"].shape[-1]] = segment["data"].T
    timestamps = np.full(columns.shape[1], nan)
    for column_index, name in enumerate(names):
        if name == "X_Value":
            timestamps = columns[column_index]
            continue
        if name == "Comment" or (not name and column_index == len(names) - 1):
            continue
        header_index = column_index - (x_columns != "No")
        header = {
            key: row[header_index] for key, row in segment.items() if key != "data" and _has_index(row, header_index)
        }
        if header.get("X_Dimension") == "Frequency":
            skipped_names.append(name)
            continue
        samples = columns[column_index]
        stated_count = np.nan_to_num(header.get("Samples", 0))
        # Empty cells pad a channel that is shorter than its neighbours.
        filled_count = np.flatnonzero(np.isfinite(samples)).max(initial=-1) + 1
        is_padded = filled_count <= stated_count < len(samples)
        sample_count = int(stated_count) if is_padded else len(samples)
        seconds_per_unit = parse_axis_unit(header.get("X_Unit_Label", ""))
        time_fields = re.findall(r"[\d.]+", header.get("Time", "").replace(",", "."))
        time_of_day = sum(float(part) * 60**power for power, part in enumerate(reversed(time_fields)))
        step = header.get("Delta_X", nan)
        yield _Block(
            name,
            header.get("Y_Unit_Label", ""),
            samples[:sample_count],
            timestamps[:sample_count] * seconds_per_unit,
            nan if step == 1 else step * seconds_per_unit,
            time_of_day + np.nan_to_num(header.get("X0", 0)) * seconds_per_unit,
            sample_count < stated_count,
        )


def _has_index(row: object, index: int) -> bool:
    return isinstance(row, list) and index < len(row)


def _iter_segments(blocks: Sequence[_Block]) -> Iterator[Segment]:
    """Join the blocks that continue each other, and split the result at the gaps in its timestamps."""
    groups = [[blocks[0]]]
    pauses = [0.0]
    for block in blocks[1:]:
        previous = groups[-1][-1]
        duration = len(previous.samples) * previous.step
        pause = block.start_time - previous.start_time - duration
        is_paused = block.start_time != previous.start_time and abs(pause) > _START_TOLERANCE * duration
        if is_paused or not np.isclose(block.step, previous.step, atol=0, equal_nan=True):
            groups.append([])
            pauses.append(max(pause, 0.0) if is_paused else 0.0)
        groups[-1].append(block)
    for group, pause in zip(groups, pauses, strict=True):
        samples = np.concatenate([block.samples for block in group])
        timestamps = np.concatenate([block.timestamps for block in group])
        step = group[0].step
        segments: tuple[Segment, ...] = (Segment(samples, compute_sample_rate(step)),)
        if np.isfinite(timestamps).any():
            axis = TimeAxis(timestamps, 1.0)
            segments = axis.split_samples(samples)
            # Timestamps refine a rounded step. One X column does not describe a channel with another step.
            period = 1 / segments[0].sample_rate
            if np.isfinite(step) and not abs(period - step) < _STEP_RESOLUTION_SECONDS:
                segments = axis.split_samples(samples, compute_sample_rate(step))
        yield replace(segments[0], pause=pause)
        yield from segments[1:]
