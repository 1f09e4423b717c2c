"""Atomic replacement of a file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` if the block succeeds. Missing parents are created.

    An interrupted write leaves `path` unchanged. An `OSError` names `path` rather than the temporary file.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        yield temporary_path
        temporary_path.replace(path)
    except OSError as error:
        if error.strerror and error.filename in (None, str(temporary_path)):  # ENOSPC has no file name
            error.filename = str(path)
        raise
    finally:
        temporary_path.unlink(missing_ok=True)
