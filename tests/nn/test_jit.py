"""The cache of compiled kernels, and the BLAS thread limit."""

import importlib
import sys

import numba
import pytest
import torch

from rul.nn.jit import BLAS, single_threaded_blas

SOURCE = """
from rul.nn.jit import compile_kernel

@compile_kernel
def double(x):
    return (x + x,)
"""


@pytest.fixture
def cache_directory(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def source_path(tmp_path):
    path = tmp_path / "doubling.py"
    path.write_text(SOURCE)
    return path


@pytest.fixture
def run_kernel(source_path, cache_directory, monkeypatch):
    """A function that runs the kernel as a new process would, and returns whether it was compiled."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(cache_directory))
    monkeypatch.syspath_prepend(source_path.parent)

    def run_in_fresh_module():
        with numba.core.event.install_recorder("numba:compile") as recorder:
            assert importlib.import_module("doubling").double(torch.ones(2))[0].tolist() == [2, 2]
        del sys.modules["doubling"]
        return bool(recorder.buffer)

    return run_in_fresh_module


def test_only_first_run_compiles(run_kernel):
    assert [run_kernel(), run_kernel()] == [True, False]


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("truncated_size", [0, 100])
def test_corrupt_cache_is_rebuilt(run_kernel, cache_directory, pattern, truncated_size):
    run_kernel()
    [file] = cache_directory.rglob(pattern)
    file.write_bytes(file.read_bytes()[:truncated_size])
    assert [run_kernel(), run_kernel(), run_kernel()] == [True, True, False]


def test_unwritable_cache_is_bypassed(run_kernel, cache_directory):
    run_kernel()
    [file] = cache_directory.rglob("*.nbi")
    file.unlink()
    file.mkdir()
    assert [run_kernel(), run_kernel()] == [True, True]


def test_kernel_runs_without_cache_directory(run_kernel, source_path, cache_directory, monkeypatch):
    # Unlike permissions, a file at the directory's path also blocks root.
    for file in cache_directory, source_path.parent / "__pycache__":
        file.touch()
    for name in "HOME", "XDG_CACHE_HOME":
        monkeypatch.setenv(name, str(cache_directory))
    assert [run_kernel(), run_kernel()] == [True, True]


def test_blas_limit_lasts_until_last_overlapping_call_ends():
    def get_thread_counts():
        return {library["num_threads"] for library in BLAS.info()}

    with BLAS.limit(limits=2):
        expected = get_thread_counts()
        with single_threaded_blas:
            with single_threaded_blas:
                pass
            assert get_thread_counts() == {1}
        assert get_thread_counts() == expected
