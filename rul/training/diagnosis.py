"""Train the bearing fault classifier on simulated machines: python -m rul.training.diagnosis [--seed 0]"""

import argparse
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from rul.core.io.atomic import write_atomically
from rul.sources.datasets.simulated_machine import simulate_labelled_recording
from rul.vibration.diagnosis.classifier import WEIGHTS_PATH, compute_logits, predict_fault_probabilities
from rul.vibration.diagnosis.features import (
    CANDIDATE_CLASSES,
    CANDIDATES_PER_CLASS,
    GENERIC_CLASS_INDEX,
    SHAFT_CLASS_INDEX,
    TRIMMED_KURTOSIS_INDEX,
    FaultFeatureExtractor,
)
from rul.vibration.diagnosis.pipeline import DEFAULT_SPEED_TOLERANCE
from rul.vibration.geometry import FAULT_LOCATIONS

_DEFAULT_MACHINE_COUNT = 36_000
_DEFAULT_EPOCH_COUNT = 14
_BATCH_SIZE = 128
_MEMBER_COUNT = 3
_HIDDEN_SIZE = 96
_EMBEDDING_SIZE = 48
_FALSE_ALARM_RATE = 0.015  # of held-out healthy machines, by the classifier
_KURTOSIS_FALSE_ALARM_RATE = 0.005  # of held-out healthy machines, by the kurtosis alone
_FALSE_FAULT_RATE = 0.0025  # of all held-out machines, for each fault location and for pairs
_HOLDOUT_FRACTION = 0.15
_FEATURE_NOISE_STD = 0.15  # on standardized features, since real machines differ from simulated ones
_LOSS_WEIGHTS = torch.tensor([1.0, 1.0, 0.3])  # in the order of ClassifierOutput


class TrainingExamples(NamedTuple):
    """Features, and then the label of each field of ClassifierOutput."""

    recording_features: np.ndarray
    candidate_features: np.ndarray
    abnormal_labels: np.ndarray
    fault_labels: np.ndarray  # NaN where the fault order is withheld
    candidate_labels: np.ndarray


def simulate_example(rng: np.random.Generator) -> TrainingExamples:
    """Return the features and labels of one machine drawn from `rng`. Its geometry or speed may be withheld."""
    speed_tolerance = DEFAULT_SPEED_TOLERANCE if rng.random() < 0.75 else rng.uniform(0.002, 0.1)
    recording = simulate_labelled_recording(rng, speed_tolerance)
    keep_probability = rng.choice([1, 0.6, 0], p=[0.82, 0.06, 0.12])
    orders = {location: order for location, order in recording.orders.items() if rng.random() < keep_probability}
    stated_frequency = recording.stated_shaft_hz if orders or rng.random() < 0.6 else None
    extractor = FaultFeatureExtractor(
        recording.signal, recording.sample_rate, stated_frequency, orders, speed_tolerance
    )
    candidate_orders = extractor.candidates.frequency.reshape(len(CANDIDATE_CLASSES), CANDIDATES_PER_CLASS)

    def match_candidates(index: int, frequency: float | None, tolerance: float, margin_bins: float) -> np.ndarray:
        order = (frequency or np.nan) / extractor.shaft_frequency
        return np.abs(candidate_orders[index] - order) < tolerance * order + margin_bins * extractor.spectra.bin_width

    candidate_labels = np.zeros(candidate_orders.shape, bool)
    for index, location in enumerate(FAULT_LOCATIONS):
        tolerance = 0.015 if location == "ball" else 0.004
        candidate_labels[index] = match_candidates(index, recording.defect_frequencies.get(location), tolerance, 0.7)
    for frequency in recording.defect_frequencies.values():
        candidate_labels[GENERIC_CLASS_INDEX] |= match_candidates(GENERIC_CLASS_INDEX, frequency, 0.004, 0.7)
    candidate_labels[SHAFT_CLASS_INDEX] = match_candidates(SHAFT_CLASS_INDEX, recording.shaft_hz, 0.004, 0)
    fault_labels = [
        location in recording.defect_frequencies if location in orders else np.nan for location in FAULT_LOCATIONS
    ]
    features = (extractor.compute_recording_features(), extractor.compute_candidate_features())
    labels = (not recording.is_healthy, fault_labels, candidate_labels)
    return TrainingExamples(*(np.asarray(field, np.float16) for field in (*features, *labels)))


def simulate_examples(seed: int, count: int) -> TrainingExamples:
    """Return `count` examples, stacked along a new first axis. Each depends only on `seed` and its index."""
    examples = [simulate_example(np.random.default_rng([seed, index])) for index in range(count)]
    return TrainingExamples(*map(np.stack, zip(*examples, strict=True)))


def fit_weights(examples: TrainingExamples, seed: int, epoch_count: int) -> dict[str, np.ndarray]:
    """Return the parameters and feature scaling after `epoch_count` passes over `examples`, rounded to float16."""
    torch.manual_seed(seed)
    scaling = _compute_scaling("recording", examples.recording_features)
    scaling |= _compute_scaling("candidate", examples.candidate_features[:5000])
    parameters = _initialize_parameters(examples.recording_features.shape[-1], examples.candidate_features.shape[-1])
    tensors = [torch.from_numpy(field) for field in examples]
    example_count = len(examples.abnormal_labels)
    batch_count = max(1, example_count // _BATCH_SIZE)
    optimizer = torch.optim.AdamW(parameters.values(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 4e-3, epoch_count * batch_count, pct_start=0.1)
    noise_pool = torch.randn(16 * _BATCH_SIZE, *examples.candidate_features.shape[1:])
    noise_pool *= _FEATURE_NOISE_STD * scaling["candidate_scale"]
    for _ in range(epoch_count):
        for indices in torch.randperm(example_count).tensor_split(batch_count):
            recordings, candidates, *labels = (tensor[indices].float() for tensor in tensors)
            recordings += _FEATURE_NOISE_STD * scaling["recording_scale"] * torch.randn_like(recordings)
            candidates += noise_pool[torch.randint(len(noise_pool), indices.shape)]
            logits = compute_logits(parameters | scaling, recordings, candidates, torch)
            losses = torch.stack([_compute_loss(*pair) for pair in zip(logits, labels, strict=True)])
            optimizer.zero_grad()
            losses.dot(_LOSS_WEIGHTS).backward()
            optimizer.step()
            schedule.step()
    return {name: weight.detach().half().float().numpy() for name, weight in (parameters | scaling).items()}


def calibrate_thresholds(weights: dict[str, np.ndarray], holdout: TrainingExamples) -> dict[str, np.ndarray]:
    """Return the decision thresholds at which `weights` give the target false alarm rates on `holdout`."""
    output = predict_fault_probabilities(holdout.recording_features, holdout.candidate_features, weights)
    is_healthy = holdout.abnormal_labels == 0
    is_undamaged = holdout.fault_labels == 0
    abnormal_threshold = np.quantile(output.abnormal[is_healthy], 1 - _FALSE_ALARM_RATE)
    fault_scores = output.faults * (output.abnormal > abnormal_threshold)[:, None]
    second_scores = np.sort(fault_scores * np.isfinite(holdout.fault_labels))[:, -2]
    is_false_pair = (is_undamaged & (fault_scores >= second_scores[:, None])).any(axis=1)
    healthy_kurtosis = holdout.recording_features[is_healthy, TRIMMED_KURTOSIS_INDEX].astype(float)
    return {
        "abnormal_threshold": abnormal_threshold,
        "kurtosis_threshold": np.quantile(healthy_kurtosis, 1 - _KURTOSIS_FALSE_ALARM_RATE),
        "fault_thresholds": np.quantile(fault_scores * is_undamaged, 1 - _FALSE_FAULT_RATE, axis=0).clip(0.5),
        "pair_threshold": np.quantile(second_scores * is_false_pair, 1 - _FALSE_FAULT_RATE).clip(0.5),
    }


def train_classifier(
    examples: TrainingExamples, seed: int, epoch_count: int, output_path: Path
) -> dict[str, np.ndarray]:
    """Fit the weights on most of `examples` and the thresholds on the rest. Write to `output_path`, and return both."""
    holdout_count = int(_HOLDOUT_FRACTION * len(examples.abnormal_labels))
    weights = fit_weights(TrainingExamples(*(field[holdout_count:] for field in examples)), seed, epoch_count)
    weights |= calibrate_thresholds(weights, TrainingExamples(*(field[:holdout_count] for field in examples)))
    with write_atomically(output_path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, **{name: np.float16(weight) for name, weight in weights.items()})
    return weights


def _compute_loss(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    """Return the cross-entropy per example, ignoring NaN labels."""
    targets = labels.nan_to_num().expand_as(logits)
    return binary_cross_entropy_with_logits(logits, targets, labels.isfinite().float(), reduction="sum") / len(labels)


def _compute_scaling(name: str, features: np.ndarray) -> dict[str, torch.Tensor]:
    rows = torch.from_numpy(features).float().flatten(0, -2)
    return {f"{name}_mean": rows.mean(0), f"{name}_scale": rows.std(0) + 0.01}


def _initialize_parameters(recording_feature_count: int, candidate_feature_count: int) -> dict[str, torch.Tensor]:
    shapes = {
        "encoder_input": (candidate_feature_count, _HIDDEN_SIZE),
        "encoder_input_shared": (recording_feature_count, _HIDDEN_SIZE),
        "encoder_output": (_HIDDEN_SIZE, _EMBEDDING_SIZE),
        "context": (len(CANDIDATE_CLASSES) * _EMBEDDING_SIZE, _HIDDEN_SIZE),
        "context_shared": (recording_feature_count, _HIDDEN_SIZE),
        "candidate_hidden": (_EMBEDDING_SIZE, _EMBEDDING_SIZE),
        "candidate_hidden_shared": (_HIDDEN_SIZE, _EMBEDDING_SIZE),
        "candidate_output": (_EMBEDDING_SIZE, 2),
        "condition_hidden": (_HIDDEN_SIZE, _EMBEDDING_SIZE),
        "condition_output": (_EMBEDDING_SIZE, 1),
    }
    parameters = {name: torch.randn(_MEMBER_COUNT, *shape) / (2 * shape[0]) ** 0.5 for name, shape in shapes.items()}
    parameters |= {f"{name}_bias": torch.zeros(_MEMBER_COUNT, 1, shape[1]) for name, shape in shapes.items()}
    return {name: parameter.requires_grad_() for name, parameter in parameters.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0, help="seed of the simulation and the training")
    parser.add_argument("--machines", type=int, default=_DEFAULT_MACHINE_COUNT, help="number of simulated machines")
    parser.add_argument("--epochs", type=int, default=_DEFAULT_EPOCH_COUNT, help="number of training epochs")
    parser.add_argument("--output", type=Path, default=WEIGHTS_PATH, help="path of the weights file to write")
    options = parser.parse_args()
    torch.set_num_threads(1)  # the thread count changes the last digits
    train_classifier(simulate_examples(options.seed, options.machines), options.seed, options.epochs, options.output)
