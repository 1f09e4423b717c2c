"""Recordings of seeded faults from the Case Western Reserve University Bearing Data Center."""

from pathlib import Path

from rul.sources.datasets.download import Download

BASE_URL = "https://engineering.case.edu/sites/default/files"


def fetch_file(number: int) -> Path:
    """Return the path of recording `number`, and download it if it is missing. No checksums are published."""
    file_name = f"{number}.mat"
    return Download("cwru", file_name, f"{BASE_URL}/{file_name}", sha256=None).fetch(file_name)
