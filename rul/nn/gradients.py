"""The mean loss of an ensemble, with each member's backward pass overlapping the next members' forward passes.

One thread draws all random numbers, in a fixed order, so the result does not depend on the number of cores.
"""

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch
from joblib import cpu_count
from torch import Tensor

_MAX_WORKER_COUNT = max(cpu_count() - 1, 1)


def average_member_losses(
    member_losses: Iterable[dict[str, Tensor]], member_count: int, parameters: Sequence[Tensor]
) -> dict[str, Tensor]:
    """Return the mean over the members of each named loss. Only "loss" is differentiable, and only once.

    Args:
        member_losses: A lazy iterable that runs one member's forward pass per item.
        member_count: The number of its items.
        parameters: The trainable parameters of all members.
    """
    is_single_threaded = torch.get_num_threads() == 1 and all(parameter.is_cpu for parameter in parameters)
    if member_count == 1 or not (is_single_threaded and torch.is_grad_enabled()):
        return _average_by_name(list(member_losses))

    def compute_gradients(loss: Tensor) -> Sequence[Tensor | None]:
        if not loss.requires_grad:  # a frozen member
            return [None] * len(parameters)
        return torch.autograd.grad(loss, parameters, torch.ones_like(loss) / member_count, allow_unused=True)

    detached_losses = []
    jobs = []
    with ThreadPoolExecutor(min(_MAX_WORKER_COUNT, member_count)) as pool:
        for losses in member_losses:
            detached_losses.append({name: loss.detach() for name, loss in losses.items()})
            jobs.append((losses["loss"], pool.submit(compute_gradients, losses["loss"])))
        # Work stealing: this thread runs the jobs that no worker has started, beginning with the last.
        stolen = {future: compute_gradients(loss) for loss, future in reversed(jobs) if future.cancel()}
        member_gradients = [stolen[future] if future in stolen else future.result() for _, future in jobs]

    used_parameters = []
    total_gradients = []
    for parameter, gradients in zip(parameters, zip(*member_gradients, strict=True), strict=True):
        terms = [gradient for gradient in gradients if gradient is not None]
        if terms:
            used_parameters.append(parameter)
            total_gradients.append(sum(terms[1:], terms[0]))
    means = _average_by_name(detached_losses)
    return means | {"loss": _PrecomputedGradients.apply(means["loss"], total_gradients, *used_parameters)}


def _average_by_name(member_losses: list[dict[str, Tensor]]) -> dict[str, Tensor]:
    return {name: torch.stack([losses[name] for losses in member_losses]).mean() for name in member_losses[0]}


class _PrecomputedGradients(torch.autograd.Function):
    """Connects `value` to `parameters` in the autograd graph, with the given `gradients`."""

    @staticmethod
    def forward(ctx: Any, value: Tensor, gradients: list[Tensor], *parameters: Tensor) -> Tensor:
        ctx.gradients = gradients
        return value.clone()

    @staticmethod
    def backward(ctx: Any, output_gradient: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(output_gradient * gradient for gradient in ctx.gradients)
