"""Selecting the device and the DDP strategy, and isolating a training from the process's environment."""

import logging
import multiprocessing
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, Literal

import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy
from pytorch_lightning.utilities import rank_zero_only

from rul.core.errors import InputError
from rul.training.options import TrainerOptions
from rul.training.write_errors import AtomicCheckpointIO, collect_thread_errors

# Slurm, torchrun and LSF give a process its rank through these environment variables.
_RANK_VARIABLES = ("RANK", "LOCAL_RANK", "NODE_RANK", "GROUP_RANK", "WORLD_SIZE", "MASTER_ADDR", "MASTER_PORT")
_RANK_VARIABLE_PREFIXES = ("SLURM_", "JSM_", "TORCHELASTIC_")
_LIGHTNING_LOGGERS = [
    logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric", "torch.multiprocessing.spawn")
]


def build_device_arguments(options: TrainerOptions, on_message: Callable[[str], None]) -> dict[str, Any]:
    """Return the Trainer's `accelerator`, `strategy` and `plugins`. `on_message` is told why a GPU is not used."""
    if getattr(options, "num_nodes", 1) != 1:
        raise InputError("trainer.num_nodes must be 1. To use several machines, sweep with the Ray or Slurm launcher.")
    start_method: Literal["fork", "spawn"] = "fork" if options.strategy == "ddp_notebook" else "spawn"
    accelerator = options.accelerator
    if accelerator == "auto":  # Lightning would also choose Apple's GPU, which has no float64
        accelerator = _select_accelerator(_count_devices(options, "cuda"), start_method, on_message)
    is_distributed = _count_devices(options, accelerator) > 1
    return {
        "accelerator": accelerator,
        "strategy": SingleNodeDDPStrategy(start_method=start_method) if is_distributed else "auto",
        # Without an environment, Lightning would look for a cluster whose launcher has started the processes.
        "plugins": [LightningEnvironment(), AtomicCheckpointIO()],
    }


def _count_devices(options: TrainerOptions, accelerator: str) -> int:
    if isinstance(options.devices, list):
        return len(options.devices)
    if options.devices in ("auto", -1):
        return 1 if accelerator == "cpu" else torch.cuda.device_count()
    return int(options.devices)


def _select_accelerator(device_count: int, start_method: str, on_message: Callable[[str], None]) -> str:
    """Return "cuda" if `device_count` GPUs are usable, and otherwise "cpu"."""
    if not torch.cuda.is_available():  # Lightning makes this check use NVML, which does not initialise CUDA
        return "cpu"
    if device_count > torch.cuda.device_count():
        on_message(f"Training on the CPU: trainer.devices needs {device_count} GPUs, and torch finds fewer.")
        return "cpu"
    if start_method == "fork":  # a process that has initialised CUDA cannot fork workers that use it
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
            error = pool.submit(_probe_gpu).result()
    else:
        error = _probe_gpu()
    if error:
        on_message(f"Training on the CPU, as torch cannot use this GPU: {error}")
    return "cpu" if error else "cuda"


def _probe_gpu() -> str | None:
    """Run a CUDA kernel and return its error, if any: torch also lists GPUs for which its build has no kernels."""
    try:
        (torch.ones(1, device="cuda") + 1).item()
    except RuntimeError as error:
        return str(error).splitlines()[0]
    return None


class SingleNodeDDPStrategy(DDPStrategy):
    """DDP in child processes, which return their weights, so that only the parent evaluates and writes results."""

    def setup_environment(self) -> None:
        _silence_lightning()
        collect_thread_errors()  # TensorBoard's writer raises them again at its next use
        if self._start_method == "fork":
            torch.set_num_threads(1)  # OpenMP would wait for threads that do not survive a fork
        if sys.platform == "linux":
            os.environ.setdefault("GLOO_SOCKET_IFNAME", "lo")  # the host name may resolve to an unreachable address
        super().setup_environment()


@contextmanager
def hide_rank_environment() -> Iterator[None]:
    """Hide this process's rank in a cluster job. With a rank above 0, Lightning would write no files."""
    names = [name for name in os.environ if name in _RANK_VARIABLES or name.startswith(_RANK_VARIABLE_PREFIXES)]
    hidden_variables = {name: os.environ.pop(name) for name in names}
    rank_holder: Any = rank_zero_only  # Lightning stores the rank on this function at import time
    original_rank = rank_holder.rank
    rank_holder.rank = 0
    try:
        yield
    finally:
        rank_holder.rank = original_rank
        os.environ.update(hidden_variables)


@contextmanager
def use_single_thread() -> Iterator[None]:
    """Limit torch to one thread, unless OMP_NUM_THREADS is set.

    More threads change the last digits of a result, and stall on a busy machine.
    """
    thread_count = torch.get_num_threads()
    try:
        torch.set_num_threads(thread_count if "OMP_NUM_THREADS" in os.environ else 1)
        yield
    finally:
        torch.set_num_threads(thread_count)


@contextmanager
def suppress_lightning_output() -> Iterator[None]:
    """Hide Lightning's warnings and tips, which concern this package's code and not its users."""
    levels = [logger.level for logger in _LIGHTNING_LOGGERS]
    with warnings.catch_warnings():
        try:
            _silence_lightning()
            yield
        finally:
            for logger, level in zip(_LIGHTNING_LOGGERS, levels, strict=True):
                logger.setLevel(level)


def _silence_lightning() -> None:
    warnings.filterwarnings("ignore", module="pytorch_lightning|lightning_fabric")
    for logger in _LIGHTNING_LOGGERS:
        logger.setLevel(logging.ERROR)
