"""The PRONOSTIA bearings of the PHM 2012 challenge: Nectoux et al. (2012), FEMTO-ST, distributed by NASA."""

import re
from pathlib import Path, PurePosixPath

from rul.core.errors import InputError
from rul.sources.datasets.download import Download
from rul.sources.recordings.formats.femto import BEARING_NAME_PATTERN

LEARNING_BEARINGS = tuple(f"Bearing{condition}_{number}" for condition in (1, 2, 3) for number in (1, 2))
TEST_BEARINGS = (
    *(f"Bearing{condition}_{number}" for condition in (1, 2) for number in range(3, 8)),
    "Bearing3_3",
)
# Copies of the archive name the three subsets in several ways. The first match applies.
_SUBSET_BY_PATTERN = {"full|valid": "Full_Test_Set", "test": "Test_set", "learn|train": "Learning_set"}


def _get_destination(member: PurePosixPath) -> PurePosixPath | None:
    """Return SUBSET/BEARING/FILE for a file in a bearing's directory, else None."""
    if len(member.parts) < 3 or not BEARING_NAME_PATTERN.fullmatch(member.parent.name):
        return None
    subset_name = member.parts[-3]
    matches = (name for pattern, name in _SUBSET_BY_PATTERN.items() if re.search(pattern, subset_name, re.IGNORECASE))
    return PurePosixPath(next(matches, subset_name), *member.parts[-2:])


DOWNLOAD = Download(
    directory_name="femto",
    file_name="10. FEMTO Bearing.zip",
    url="https://phm-datasets.s3.amazonaws.com/NASA/10.+FEMTO+Bearing.zip",
    sha256="e21bb22bd8d54fd18ebe98b4b4e094c0c40469bda19811a2a642d5cc84ebd81f",
    get_destination=_get_destination,
)


def fetch_directory(bearing: str, is_truncated: bool = False) -> Path:
    """Return the directory of a bearing's snapshots, and download it if it is missing.

    Args:
        bearing: One of LEARNING_BEARINGS or TEST_BEARINGS.
        is_truncated: For a test bearing, select the series that the challenge published, which ends before failure.

    Raises:
        InputError: `bearing` is unknown, or the download fails.
    """
    if bearing in LEARNING_BEARINGS:
        return DOWNLOAD.fetch(f"Learning_set/{bearing}")
    if bearing in TEST_BEARINGS:
        return DOWNLOAD.fetch(f"{'Test_set' if is_truncated else 'Full_Test_Set'}/{bearing}")
    raise InputError(f"FEMTO has no {bearing}. It has {', '.join(LEARNING_BEARINGS + TEST_BEARINGS)}.")
