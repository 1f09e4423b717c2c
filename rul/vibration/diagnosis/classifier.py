"""The fault classifier: an ensemble of small networks that runs in NumPy. It is trained on simulated machines only."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from rul.vibration.diagnosis.features import CANDIDATE_CLASSES, CANDIDATES_PER_CLASS, GENERIC_CLASS_INDEX

WEIGHTS_PATH = Path(__file__).parents[1] / "weighing.npz"

_Array = Any  # a NumPy array, or in training a tensor; this package must not import torch


class ClassifierOutput(NamedTuple):
    """Logits or probabilities."""

    abnormal: _Array  # (recording,): that the machine has any abnormality
    faults: _Array  # (recording, fault location): that the location is damaged
    candidates: _Array  # (recording, class, candidate): that the candidate is the true frequency of its class


def compute_logits(
    weights: Mapping[str, _Array], recording_features: _Array, candidate_features: _Array, backend: ModuleType = np
) -> ClassifierOutput:
    """Return each ensemble member's logits, along a new first axis.

    All candidates share one encoder. Each is then scored in the context of the best candidate of every class,
    which may explain its lines.

    Args:
        weights: The parameters and the feature scaling, by name.
        recording_features: Shape (recording, feature).
        candidate_features: Shape (recording, candidate, feature).
        backend: The module of the arrays: numpy or torch.
    """
    member_count = len(weights["encoder_input"])
    batch_shape = (member_count, len(recording_features))
    class_shape = (*batch_shape, len(CANDIDATE_CLASSES), CANDIDATES_PER_CLASS, -1)

    def apply_linear(name: str, inputs: _Array) -> _Array:
        return inputs @ weights[name] + weights[f"{name}_bias"]

    def apply_conditioned_layer(name: str, inputs: _Array, shared_inputs: _Array) -> _Array:
        by_candidate = apply_linear(name, inputs).reshape(*batch_shape, candidate_features.shape[1], -1)
        outputs = by_candidate + apply_linear(f"{name}_shared", shared_inputs)[:, :, None]
        return _apply_relu(outputs).reshape(member_count, -1, outputs.shape[-1])

    recordings = (recording_features - weights["recording_mean"]) / weights["recording_scale"]
    candidates = (candidate_features - weights["candidate_mean"]) / weights["candidate_scale"]
    hidden = apply_conditioned_layer("encoder_input", candidates.reshape(-1, candidates.shape[-1]), recordings)
    embeddings = _apply_relu(apply_linear("encoder_output", hidden))
    pooled = backend.amax(embeddings.reshape(class_shape), 3).reshape(*batch_shape, -1)
    context = _apply_relu(apply_linear("context", pooled) + apply_linear("context_shared", recordings))
    candidate_hidden = apply_conditioned_layer("candidate_hidden", embeddings, context)
    candidate_logits = apply_linear("candidate_output", candidate_hidden).reshape(class_shape)
    abnormal_logits = apply_linear("condition_output", _apply_relu(apply_linear("condition_hidden", context)))[..., 0]
    fault_logits = backend.amax(candidate_logits[:, :, :GENERIC_CLASS_INDEX, :, 0], 3)
    return ClassifierOutput(abnormal_logits, fault_logits, candidate_logits[..., 1])


def predict_fault_probabilities(
    recording_features: np.ndarray, candidate_features: np.ndarray, weights: Mapping[str, np.ndarray] | None = None
) -> ClassifierOutput:
    """Return probabilities from the members' mean of `compute_logits`. `weights` defaults to the pretrained ones."""
    outputs = compute_logits(weights or load_pretrained_weights(), recording_features, candidate_features)
    return ClassifierOutput(*(expit(logits.mean(axis=0)) for logits in outputs))


@cache
def load_pretrained_weights() -> dict[str, np.ndarray]:
    """Return the parameters, the feature scaling and the decision thresholds in WEIGHTS_PATH."""
    with np.load(WEIGHTS_PATH) as archive:
        return {name: archive[name].astype(np.float32) for name in archive}


def _apply_relu(values: _Array) -> _Array:
    return np.maximum(values, 0) if isinstance(values, np.ndarray) else values.relu()
