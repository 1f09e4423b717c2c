"""Names of public and simulated recordings, accepted in place of a path. An existing path takes precedence."""

import re
from pathlib import Path

from rul.core.errors import InputError
from rul.sources.datasets import cwru, femto, ims, simulated_bearing


def resolve_directory(name: str) -> Path:
    """Return the directory for `name`: a path, ims1 to ims3, femto/BEARING or demo_bearing. It may not exist."""
    path = Path(name).expanduser()
    if path.exists():
        return path
    if match := re.fullmatch(r"ims(\d)", name):
        return ims.fetch_directory(int(match[1]))
    if name.startswith("femto/"):
        return femto.fetch_directory(name.removeprefix("femto/"))
    return simulated_bearing.get_cached_directory() if name == "demo_bearing" else path


def resolve_file(name: str) -> Path:
    """Return the file for `name`: a path, cwru/NUMBER, or demo_bearing for that bearing's last recording.

    Raises:
        InputError: The file does not exist, or its download fails.
    """
    path = Path(name).expanduser()
    if path.exists():
        return path
    if match := re.fullmatch(r"cwru/(\d+)", name):
        return cwru.fetch_file(int(match[1]))
    if name == "demo_bearing":
        return max(simulated_bearing.get_cached_directory().iterdir())
    raise InputError(f"There is no file {path}.")
