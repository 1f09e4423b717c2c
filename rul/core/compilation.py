"""Compilation of numba functions with an on-disk cache."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba


def load_or_compile(function: Callable[..., Any], signature: tuple[Any, ...], **options: Any) -> Callable[..., Any]:
    """Return `function` compiled for the numba types in `signature`, with `options` passed to `numba.njit`.

    If the cache is corrupt or not writable, as in a read-only installation, the function is compiled without it.
    """
    try:
        return numba.njit([signature], cache=True, **options)(function)
    except Exception:  # numba propagates any exception from unpickling or writing the cache
        with suppress(OSError, RuntimeError):
            numba.njit(cache=True)(function).recompile()  # clears the cache, so that the next process rebuilds it
        return numba.njit([signature], **options)(function)
