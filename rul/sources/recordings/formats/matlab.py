"""MATLAB files of any version."""

import re
import struct
import zlib
from collections.abc import Iterator
from dataclasses import replace
from math import nan
from pathlib import Path

import numpy as np

from rul.core.data_quality import DataQualityIssue, Severity
from rul.core.errors import InputError
from rul.sources.recordings.file_content import (
    build_file_content,
    build_stored_channel,
    to_channel_rows,
    validate_channel_count,
)
from rul.sources.recordings.formats.cwru import parse_cwru_layout
from rul.sources.recordings.issues import RecordingIssueCode
from rul.sources.recordings.quantities import MAX_PARAMETER_LENGTH, MAX_SPECTRUM_FRACTION
from rul.sources.recordings.recording import MAX_FILE_BYTES, FileContent

_SAMPLE_RATE_NAME = re.compile(r"fs|sr|sampl(e|ing)_?(rate|freq|frequency)", re.IGNORECASE)
_RPM_NAME = re.compile("rpm", re.IGNORECASE)
_OBJECT_VARIABLES = ("__function_workspace__", "#subsystem#")  # tables and other objects, in a private format
_BYTES_PER_SAMPLE = 8
# The layout of versions 5 to 7.
_HEADER_BYTES = 128  # the last two give the byte order
_TAG_BYTES = 8  # an element's type and size
_COMPRESSED_TYPE = 15
_COMPRESSED_PREFIX_BYTES = 4096  # enough to decompress the inner tag

_KeyPath = tuple[str, ...]  # the field names and cell numbers that lead to an array


def read_mat(path: Path) -> FileContent:
    """Read the numeric arrays of `path` as channels, at any depth. Scalars such as fs and rpm describe them.

    Raises:
        InputError: The data exceeds MAX_FILE_BYTES, or is not in numeric arrays.
    """
    arrays = _load_arrays(path)
    object_bytes = sum(arrays.pop(key).nbytes for key in list(arrays) if key[0] in _OBJECT_VARIABLES)
    if object_bytes > max((array.nbytes for array in arrays.values()), default=0):
        raise InputError("The data is in a table, a timetable or another object. Save plain arrays instead.")
    if content := parse_cwru_layout({".".join(key): array for key, array in arrays.items()}, path):
        return content
    scalars = {key: float(array.flat[0]) for key, array in arrays.items() if array.size == 1}
    matrices = {key: to_channel_rows(array) for key, array in arrays.items() if array.size > 1 and array.ndim < 3}
    if not matrices:
        raise InputError("The file contains no array of numbers.")
    min_signal_length = MAX_SPECTRUM_FRACTION * max(matrix.shape[1] for matrix in matrices.values())

    channels = []
    parameter_names = []
    for key, matrix in matrices.items():
        name = ".".join(key)
        if matrix.shape[1] <= MAX_PARAMETER_LENGTH and matrix.shape[1] < min_signal_length:
            parameter_names.append(name)
            continue
        validate_channel_count(len(matrix))
        sample_rate = _find_nearest_scalar(scalars, _SAMPLE_RATE_NAME, key) or nan
        for number, samples in enumerate(matrix, 1):
            channels.append(
                build_stored_channel(name if len(matrix) == 1 else f"{name} {number}", samples, sample_rate)
            )

    # Unsupported data of about the size of a signal may be one.
    unsupported_names = [
        ".".join(key) for key, array in arrays.items() if array.ndim > 2 and array.size > min_signal_length
    ]
    if object_bytes > _BYTES_PER_SAMPLE * min_signal_length:
        unsupported_names.append("an object")
    skipped = (
        (parameter_names, "too short for signals", Severity.INFO),
        (unsupported_names, "save signals as vectors or matrices", Severity.CRITICAL),
    )
    issues = tuple(
        DataQualityIssue(RecordingIssueCode.DATA_NOT_READ, severity, value=f"{', '.join(names)} ({reason})")
        for names, reason, severity in skipped
        if names
    )
    content = build_file_content(channels)
    rpm = _find_nearest_scalar(scalars, _RPM_NAME, ())
    return replace(content, rpm=content.rpm if rpm is None else rpm, issues=issues)


def _load_arrays(path: Path) -> dict[_KeyPath, np.ndarray]:
    """Return all numeric arrays. The uncompressed size is checked before any is loaded."""
    import h5py
    import pymatreader

    is_hdf5 = h5py.is_hdf5(path)
    byte_count = _count_hdf5_bytes(path) if is_hdf5 else _count_uncompressed_bytes(path)
    if byte_count > MAX_FILE_BYTES:
        raise InputError(
            f"The file expands to {byte_count // 10**6:,} MB, and the limit is {MAX_FILE_BYTES // 10**6} MB. "
            "Save fewer or shorter arrays."
        )
    return dict(_iter_arrays(pymatreader.read_mat(path), (), sort_keys=is_hdf5))  # HDF5 does not preserve order


def _iter_arrays(value: object, key: _KeyPath, sort_keys: bool) -> Iterator[tuple[_KeyPath, np.ndarray]]:
    if isinstance(value, dict):
        for name in sorted(value) if sort_keys else value:
            yield from _iter_arrays(value[name], (*key, name), sort_keys)
    elif isinstance(value, list):
        for number, item in enumerate(value, 1):
            yield from _iter_arrays(item, (*key, str(number)), sort_keys)
    elif isinstance(value, np.ndarray | np.number | int | float) and np.asarray(value).dtype.kind in "iuf":
        yield key, np.asarray(value)


def _find_nearest_scalar(scalars: dict[_KeyPath, float], name: re.Pattern[str], array_key: _KeyPath) -> float | None:
    """Return the scalar called `name` whose key has the most components in common with `array_key`."""
    keys = [key for key, value in scalars.items() if any(map(name.fullmatch, key)) and 0 <= value < np.inf]
    return scalars[max(keys, key=lambda key: len({*key} & {*array_key}))] if keys else None


def _count_uncompressed_bytes(path: Path) -> int:
    """Sum the sizes in the tags of the top-level elements."""
    with path.open("rb") as file:
        byte_order = {b"IM": "<", b"MI": ">"}.get(file.read(_HEADER_BYTES)[_HEADER_BYTES - 2 :])
        if byte_order is None:
            return 0  # version 4 has no compression
        total_bytes = 0
        while tag := file.read(_TAG_BYTES):
            element_type, byte_count = struct.unpack(f"{byte_order}II", tag)
            end_offset = file.tell() + byte_count
            if element_type == _COMPRESSED_TYPE:
                prefix = file.read(min(byte_count, _COMPRESSED_PREFIX_BYTES))
                _, byte_count = struct.unpack(f"{byte_order}II", zlib.decompressobj().decompress(prefix, _TAG_BYTES))
            total_bytes += byte_count
            file.seek(end_offset)
    return total_bytes


def _count_hdf5_bytes(path: Path) -> int:
    import h5py

    byte_counts: list[int] = []
    with h5py.File(path) as file:
        file.visititems(lambda _, item: byte_counts.append(item.nbytes if isinstance(item, h5py.Dataset) else 0))
    return sum(byte_counts)
