"""The IMS run-to-failure tests: Lee, Qiu, Yu, Lin and Rexnord Technical Services (2007), distributed by NASA."""

from pathlib import Path

from rul.core.errors import InputError
from rul.sources.datasets.download import Download

DOWNLOAD = Download(
    directory_name="ims",
    file_name="4. Bearings.zip",
    url="https://phm-datasets.s3.amazonaws.com/NASA/4.+Bearings.zip",
    sha256="21001ac266c465f5d345ec42d7b508c6a6328487fd9d4d7774422dd5ea10ad83",
    needs_libarchive=True,
    extracts_on_demand=True,
)
FAILED_CHANNELS = {1: (5, 6, 7, 8), 2: (1,), 3: (3,)}  # by test number; channels count from 1
_DIRECTORY_BY_TEST = {1: "1st_test", 2: "2nd_test", 3: "4th_test/txt"}


def fetch_directory(test_number: int) -> Path:
    """Return the directory of the snapshots of test 1, 2 or 3, and download it if it is missing.

    Raises:
        InputError: `test_number` is unknown, or the download fails.
    """
    if test_number not in _DIRECTORY_BY_TEST:
        raise InputError(f"IMS has the tests 1, 2 and 3, not {test_number}.")
    return DOWNLOAD.fetch(_DIRECTORY_BY_TEST[test_number])
