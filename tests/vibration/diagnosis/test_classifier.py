"""The fault classifier on simulated machines that it was not trained on."""

import numpy as np
import pytest
from scipy.stats import mannwhitneyu

from rul.training.diagnosis import simulate_examples, train_classifier
from rul.vibration.diagnosis.classifier import load_pretrained_weights, predict_fault_probabilities


@pytest.fixture(scope="module")
def holdout():
    """The pretrained weights come from seed 0, and the training test uses seed 2."""
    return simulate_examples(seed=1, count=100)


def compute_aucs(examples, weights):
    """Return the area under the ROC curve of each of the classifier's three outputs."""
    output = predict_fault_probabilities(examples.recording_features, examples.candidate_features, weights)
    all_labels = (examples.abnormal_labels, examples.fault_labels, examples.candidate_labels)
    aucs = []
    for scores, labels in zip(output, all_labels, strict=True):
        positives = scores[labels == 1]
        negatives = scores[labels == 0]
        aucs.append(mannwhitneyu(positives, negatives).statistic / (len(positives) * len(negatives)))
    return np.array(aucs)


def test_pretrained_weights_rank_holdout_machines(holdout):
    assert compute_aucs(holdout, load_pretrained_weights()).min() > 0.93


def test_pretrained_thresholds_give_high_recall_and_few_false_alarms(holdout):
    weights = load_pretrained_weights()
    output = predict_fault_probabilities(holdout.recording_features, holdout.candidate_features)
    is_alarm = output.abnormal > weights["abnormal_threshold"]
    is_located = output.faults > weights["fault_thresholds"]
    assert is_alarm[holdout.abnormal_labels == 1].mean() > 0.75
    assert is_alarm[holdout.abnormal_labels == 0].mean() < 0.06
    assert is_located[holdout.fault_labels == 1].mean() > 0.55
    assert is_located[holdout.fault_labels == 1].sum() > 10 * is_located[holdout.fault_labels == 0].sum()


@pytest.mark.slow
def test_trained_classifier_generalizes_to_holdout_machines(holdout, tmp_path):
    """The three AUCs are about 0.88, 0.89 and 0.91. With shuffled labels, they are 0.44, 0.68 and 0.80."""
    path = tmp_path / "weights.npz"
    train_classifier(simulate_examples(seed=2, count=200), seed=0, epoch_count=40, output_path=path)
    with np.load(path) as archive:
        weights = {name: archive[name].astype(np.float32) for name in archive}
    assert weights.keys() == load_pretrained_weights().keys()
    assert compute_aucs(holdout, weights).min() > 0.83


def test_training_is_determined_by_seed(holdout, tmp_path):
    contents = []
    for seed in (0, 0, 1):
        train_classifier(holdout, seed, epoch_count=4, output_path=tmp_path / "weights.npz")
        contents.append((tmp_path / "weights.npz").read_bytes())
    assert contents[0] == contents[1] != contents[2]
