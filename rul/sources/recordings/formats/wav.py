"""WAV files of PCM or floating-point samples."""

import struct
from dataclasses import replace
from pathlib import Path

import numpy as np

from rul.sources.recordings.file_content import build_file_content, build_stored_channel
from rul.sources.recordings.issues import TRUNCATION_ISSUE
from rul.sources.recordings.recording import FileContent

_MIN_STREAMED_WAV_BYTES = 0x7FFF_0000  # a writer that cannot seek states a placeholder from this size up


def read_wav(path: Path) -> FileContent:
    """Read all channels of `path`. Integer samples are divided by their full scale."""
    from scipy.io import wavfile

    sample_rate, frames = wavfile.read(path)
    samples = np.atleast_2d(frames.T).astype(np.float64, order="C")
    if frames.dtype.kind != "f":
        samples /= 2.0 ** (8 * frames.itemsize - 1)
    content = build_file_content([build_stored_channel("", row, float(sample_rate)) for row in samples])
    with path.open("rb") as file:
        signature, stated_size = struct.unpack("<4sI", file.read(8))
    is_truncated = signature == b"RIFF" and path.stat().st_size < stated_size < _MIN_STREAMED_WAV_BYTES
    return replace(content, issues=(TRUNCATION_ISSUE,)) if is_truncated else content
