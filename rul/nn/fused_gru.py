"""A CPU implementation of `torch.nn.GRU`, with the loop over time compiled by numba.

    r = sigmoid(W_ir x + b_ir + W_hr h + b_hr)
    z = sigmoid(W_iz x + b_iz + W_hz h + b_hz)
    n = tanh(W_in x + b_in + r m),  m = W_hn h + b_hn
    h' = n + z (h - n)

Variables are named after these symbols, and d_x is the gradient with respect to x. The batch is the last axis, so
that loops over it vectorize. Torch multiplies by W_i for all steps at once.

    x       (steps, channels, batch)
    gates   (steps, directions, 3 hidden, batch): W_i x, which the forward pass overwrites with r, z and n
    states  (steps + 2, directions, hidden, batch), with a zero state at either end

Direction 0 runs forward in time, and direction 1 backward.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from rul.nn.jit import Float32Array, compile_inline, compile_kernel

TILE_SIZE = 128  # rows per kernel call: fewer slow down BLAS, and more exceed a core's cache
ZERO, HALF, ONE = np.array([0, 0.5, 1], np.float32)  # Python literals would promote the arithmetic to float64
_MIN_GRADIENT = np.float32(1e-18)  # smaller gradients are flushed to 0, because their products would be denormal
_TANH_SATURATION = np.float32(9)  # beyond this, tanh is 1 in float32
# tanh(y) = y P(y^2) / Q(y^2), the [7/6] Pade approximant
P = tuple(np.array([135135, 17325, 378, 1], np.float32))
Q = tuple(np.array([135135, 62370, 3150, 28], np.float32))


def compute_final_states(gru: nn.GRU, windows: Tensor) -> Tensor:
    """Return the top layer's final states (batch, directions * hidden) for `windows` (batch, steps, channels).

    `gru` must be batch-first, in float32 on the CPU, and have biases. Its dropout is not applied.
    """
    gru.check_input(windows, None)
    direction_count = 1 + gru.bidirectional
    layers = []
    for layer_index in range(gru.num_layers):
        weights_by_direction = gru.all_weights[layer_index * direction_count :][:direction_count]
        layers.append([torch.stack(weights) for weights in zip(*weights_by_direction, strict=True)])
    final_states = []
    for tile in windows.split(TILE_SIZE):
        x = tile.permute(1, 2, 0).contiguous()
        for layer_weights in layers:
            x = _GRULayer.apply(x, *layer_weights).flatten(1, 2)
        last_step, first_step = x[[-1, 0]]
        final_states.append(torch.cat([last_step[: gru.hidden_size], first_step[gru.hidden_size :]]).T)
    return torch.cat(final_states)


class _GRULayer(torch.autograd.Function):
    """One layer. Each weight has a leading axis of directions."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, w_i: Tensor, w_h: Tensor, b_i: Tensor, b_h: Tensor) -> Tensor:
        gates = w_i.flatten(0, 1).expand(len(x), -1, -1).bmm(x).unflatten(1, w_i.shape[:2])
        states, m_by_step = _run_forward(gates, w_h, b_i, b_h)
        ctx.save_for_backward(x, w_i, w_h, gates, m_by_step, states)
        return states[1:-1]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, d_states: Tensor) -> tuple[Tensor | None, ...]:
        x, w_i, w_h, gates, m_by_step, states = ctx.saved_tensors
        d_gates, d_w_h, d_b_i, d_b_h = _run_backward(w_h, gates, m_by_step, states, d_states)
        d_gates = d_gates.flatten(1, 2)
        d_x = w_i.flatten(0, 1).T.expand(len(x), -1, -1).bmm(d_gates) if ctx.needs_input_grad[0] else None
        d_w_i = torch.zeros_like(w_i).flatten(0, 1).addbmm_(d_gates, x.mT).view_as(w_i)
        return d_x, d_w_i, d_w_h, d_b_i, d_b_h


@compile_inline
def _compute_tanh(x: np.float32) -> np.float32:
    """A rational approximation, which vectorizes. Doubling the angle of tanh(x / 2) = p / q damps its error."""
    y = HALF * x
    s = y * y
    p = y * (P[0] + s * (P[1] + s * (P[2] + s * P[3])))
    q = Q[0] + s * (Q[1] + s * (Q[2] + s * Q[3]))
    unsaturated = (p + p) * q / (p * p + q * q)
    if x > _TANH_SATURATION:
        return ONE
    return -ONE if x < -_TANH_SATURATION else unsaturated


@compile_inline
def _compute_sigmoid(x: np.float32) -> np.float32:
    return HALF + HALF * _compute_tanh(HALF * x)


@compile_inline
def _accumulate_matrix(total: Float32Array, term: Float32Array) -> None:
    """Equivalent to `total += term`, which numba does not vectorize."""
    for i in range(total.shape[0]):
        for j in range(total.shape[1]):
            total[i, j] += term[i, j]


@compile_kernel
def _run_forward(
    gates: Float32Array, w_h: Float32Array, b_i: Float32Array, b_h: Float32Array
) -> tuple[Float32Array, ...]:
    """Return the states and each step's m, and overwrite `gates` with r, z and n."""
    step_count = len(gates)
    direction_count, _, hidden_size = w_h.shape
    batch_size = gates.shape[3]
    states = np.empty((step_count + 2, direction_count, hidden_size, batch_size), np.float32)
    states[0] = states[-1] = 0
    m_by_step = np.empty_like(states[1:-1])
    for direction, step in np.ndindex(direction_count, step_count):
        t = step_count - 1 - step if direction else step
        gate = gates[t, direction]
        h = states[t + 2 * direction, direction]
        h_new = states[t + 1, direction]
        m_saved = m_by_step[t, direction]
        recurrent = w_h[direction] @ h
        for i in range(hidden_size):  # i, j and k are the rows of r, z and n
            j = hidden_size + i
            k = 2 * hidden_size + i
            b_r = b_i[direction, i] + b_h[direction, i]
            b_z = b_i[direction, j] + b_h[direction, j]
            b_n = b_i[direction, k]
            b_m = b_h[direction, k]
            for row in range(batch_size):
                r = _compute_sigmoid(gate[i, row] + recurrent[i, row] + b_r)
                z = _compute_sigmoid(gate[j, row] + recurrent[j, row] + b_z)
                m = recurrent[k, row] + b_m
                n = _compute_tanh(gate[k, row] + b_n + r * m)
                h_new[i, row] = n + z * (h[i, row] - n)
                gate[i, row] = r
                gate[j, row] = z
                gate[k, row] = n
                m_saved[i, row] = m
    return states, m_by_step


@compile_kernel
def _run_backward(
    w_h: Float32Array, gates: Float32Array, m_by_step: Float32Array, states: Float32Array, d_states: Float32Array
) -> tuple[Float32Array, ...]:
    """Backpropagate through time. Return the gradients with respect to W_i x, W_h, b_i and b_h."""
    step_count, direction_count, hidden_size, batch_size = d_states.shape
    d_gates = np.empty_like(gates)
    d_recurrent = np.empty_like(gates[0, 0])
    d_w_h = np.zeros_like(w_h)
    d_b_i = np.zeros_like(w_h[..., 0])
    d_b_h = np.zeros_like(w_h[..., 0])
    d_carried_by_direction = np.zeros_like(states[0])
    for direction, step in np.ndindex(direction_count, step_count):
        t = step if direction else step_count - 1 - step
        gate = gates[t, direction]
        h = states[t + 2 * direction, direction]
        m_saved = m_by_step[t, direction]
        d_gate = d_gates[t, direction]
        d_output = d_states[t, direction]
        d_carried = d_carried_by_direction[direction]
        for i in range(hidden_size):
            j = hidden_size + i
            k = 2 * hidden_size + i
            d_b_r = d_b_z = d_b_n = d_b_m = ZERO
            for row in range(batch_size):
                r = gate[i, row]
                z = gate[j, row]
                n = gate[k, row]
                m = m_saved[i, row]
                d_h = d_output[i, row] + d_carried[i, row]
                d_h = ZERO if abs(d_h) < _MIN_GRADIENT else d_h
                d_n = d_h * (ONE - z) * (ONE - n * n)
                d_r = d_n * m * r * (ONE - r)
                d_z = d_h * (h[i, row] - n) * z * (ONE - z)
                d_m = d_n * r
                d_carried[i, row] = d_h * z
                d_gate[i, row] = d_r
                d_gate[j, row] = d_z
                d_gate[k, row] = d_n
                d_recurrent[i, row] = d_r
                d_recurrent[j, row] = d_z
                d_recurrent[k, row] = d_m
                d_b_r = d_b_r + d_r
                d_b_z = d_b_z + d_z
                d_b_n = d_b_n + d_n
                d_b_m = d_b_m + d_m
            for index, d_input_bias, d_hidden_bias in (i, d_b_r, d_b_r), (j, d_b_z, d_b_z), (k, d_b_n, d_b_m):
                d_b_i[direction, index] += d_input_bias
                d_b_h[direction, index] += d_hidden_bias
        _accumulate_matrix(d_carried, w_h[direction].T @ d_recurrent)
        _accumulate_matrix(d_w_h[direction], d_recurrent @ h.T)
    return d_gates, d_w_h, d_b_i, d_b_h
