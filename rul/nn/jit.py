"""Functions of float32 arrays, compiled by numba at their first call and cached on disk."""

from collections.abc import Callable
from contextlib import ExitStack
from threading import Lock
from typing import Any

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (loads the BLAS that numba calls, for threadpoolctl to find)
import torch
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController
from torch import Tensor

from rul.core.compilation import load_or_compile

Float32Array = NDArray[np.float32]

BLAS = ThreadpoolController().select(user_api="blas")

# Loops vectorize only if division cannot raise and sums may be reordered. Other fastmath flags would drop NaN.
compile_inline = numba.njit(error_model="numpy", fastmath={"contract"}, forceinline=True)
_KERNEL_OPTIONS: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract", "reassoc"}, "nogil": True}


class SingleThreadedBlas:
    """Limits BLAS to one thread while any thread is inside this context.

    The limit is process-wide, so only the first thread to enter sets it, and only the last to exit restores it.
    """

    def __init__(self) -> None:
        self._lock = Lock()
        self._entry_count = 0
        self._limit = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if self._entry_count == 0:
                self._limit.enter_context(BLAS.limit(limits=1))
            self._entry_count += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._entry_count -= 1
            if self._entry_count == 0:
                self._limit.close()


single_threaded_blas = SingleThreadedBlas()


def compile_kernel(function: Callable[..., tuple[Float32Array, ...]]) -> Callable[..., tuple[Tensor, ...]]:
    """Wrap `function` of arrays as a compiled function of CPU tensors. It may modify contiguous tensors in place."""
    compiled = None

    def call_kernel(*tensors: Tensor) -> tuple[Tensor, ...]:
        nonlocal compiled
        arrays = [tensor.detach().contiguous().numpy() for tensor in tensors]
        compiled = compiled or load_or_compile(function, tuple(map(numba.typeof, arrays)), **_KERNEL_OPTIONS)
        with single_threaded_blas:  # the matrices are too small to gain from threads
            return tuple(map(torch.from_numpy, compiled(*arrays)))

    return call_kernel
