"""Makes Lightning's and TensorBoard's writes fail like any other: with an `OSError`, and no partial checkpoint."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch.multiprocessing import ProcessRaisedException

from rul.predictors.serialization.model_file import write_tensors

_OS_ERROR_PATTERN = re.compile(r"\[Errno (?P<number>\d+)\] [^:\n]*(?:: '(?P<path>.*)')?\s*$")


class AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's default copies from the temporary directory, which is not atomic, and ignores a PermissionError."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        write_tensors(checkpoint, Path(path))


def collect_thread_errors() -> list[OSError]:
    """Install a `threading.excepthook` that appends each OSError to the returned list.

    TensorBoard writes in a thread, whose errors would print a traceback and might never reach the main thread.
    """
    errors: list[OSError] = []
    previous_hook = threading.excepthook

    def handle_error(arguments: threading.ExceptHookArgs) -> None:
        if isinstance(arguments.exc_value, OSError):
            errors.append(arguments.exc_value)
        else:
            previous_hook(arguments)

    threading.excepthook = handle_error
    return errors


@contextmanager
def propagate_write_errors() -> Iterator[None]:
    """Raise, in the calling thread, an OSError that occurred in another thread or in a DDP worker."""
    previous_hook = threading.excepthook
    errors = collect_thread_errors()
    try:
        yield
    except ProcessRaisedException as error:  # it holds only the text of the worker's traceback
        if match := _OS_ERROR_PATTERN.search(str(error)):
            number = int(match["number"])
            raise OSError(number, os.strerror(number), match["path"]) from None
        raise
    finally:
        threading.excepthook = previous_hook
    if errors:
        raise errors[0]
