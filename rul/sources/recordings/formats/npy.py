"""NumPy arrays (.npy)."""

from pathlib import Path

import numpy as np

from rul.sources.recordings.file_content import (
    build_file_content,
    build_stored_channel,
    to_channel_rows,
    validate_channel_count,
)
from rul.sources.recordings.recording import FileContent


def read_npy(path: Path) -> FileContent:
    """Read the vector or matrix in `path`. Its longer axis is time."""
    with path.open("rb") as file:
        samples = to_channel_rows(np.lib.format.read_array(file, allow_pickle=False))
    validate_channel_count(len(samples))
    return build_file_content([build_stored_channel("", row) for row in samples])
