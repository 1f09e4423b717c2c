"""The split, the preprocessing and the windows of FleetDataModule."""

from dataclasses import replace

import numpy as np
import pytest
import torch
import yaml
from hypothesis import given
from hypothesis import strategies as st

from rul.core.errors import InputError
from rul.core.fleet import Dataset
from rul.core.settings import CONFIG_DIRECTORY
from rul.datamodules.preprocessing.projections import compute_principal_components
from rul.models import BiGRUIVBI, HistoryRNN
from rul.predictors.features.sequences import FeatureSequences
from rul.sources.cmapss import Cmapss
from rul.sources.simulated_fleet import simulate_fleet

PAPER_OPTIONS = yaml.safe_load((CONFIG_DIRECTORY / "experiment" / "paper_engine.yaml").read_text())["data"]


def test_window_and_component_counts_match_paper(find_real_data, prepare_data):
    find_real_data("cmapss")
    dataset = Cmapss().load()
    data = prepare_data(dataset, **PAPER_OPTIONS | {"pca": 0.9})
    assert data.example_count == 17_631
    test_sequences, _ = FeatureSequences.from_fleet(dataset.test.select_columns(data.fleet.columns), data.preprocessor)
    assert data.sampler.count_examples(test_sequences) == 10_096
    assert data.preprocessor.feature_count == 7
    unprojected_data = prepare_data(dataset, **PAPER_OPTIONS | {"pca": None})
    variance_ratios, _ = compute_principal_components(unprojected_data.histories.features)
    assert variance_ratios.cumsum(0)[5:7].tolist() == pytest.approx([0.890, 0.913], abs=0.001)


@pytest.mark.parametrize("model_class", [HistoryRNN, BiGRUIVBI])
def test_preprocessing_is_fitted_on_all_but_test_units(pumps, prepare_data, model_class):
    def prepare_with_offset(unit_mask):
        fleet = replace(pumps.fleet, readings=pumps.fleet.readings + 9 * unit_mask[pumps.fleet.unit_index, None])
        return prepare_data(replace(pumps, fleet=fleet, test=None), model_class().options.members)

    reference = prepare_with_offset(np.zeros(30))
    is_test = ~np.isin(pumps.fleet.names, reference.fleet.names)
    assert is_test.sum() == 6
    assert len(reference.holdout_masks) == 5
    preprocessor = prepare_with_offset(is_test).preprocessor
    assert torch.equal(preprocessor.offset, reference.preprocessor.offset)
    assert torch.equal(preprocessor.components, reference.preprocessor.components)
    is_validation = np.isin(pumps.fleet.names, reference.fleet.names[reference.holdout_masks[0]])
    assert not torch.equal(prepare_with_offset(is_validation).preprocessor.offset, reference.preprocessor.offset)


@pytest.mark.parametrize("jitter", [0, 1])
@pytest.mark.parametrize("planned_age", [30, 55])
def test_planned_replacements_labeled_as_failures_are_rejected(pumps, prepare_data, planned_age, jitter):
    ages = planned_age + np.random.default_rng(0).integers(-jitter, jitter + 1, 30)
    censored_fleet = pumps.fleet.censor_at(ages.astype(float))
    with pytest.raises(InputError, match="planned changes"):
        prepare_data(replace(pumps, fleet=replace(censored_fleet, failed=np.ones(30, bool))))
    if planned_age == 55:  # at 30, too few failures remain
        assert prepare_data(replace(pumps, fleet=censored_fleet)).is_prepared


def test_training_batches_exclude_validation_units(pumps, prepare_data):
    data = prepare_data(pumps, augment=False, context=False)
    is_validation_step = torch.from_numpy(data.holdout_masks[0])[data.histories.unit_index]
    batch_values = torch.cat([batch.inputs[0][:, -1, 0] for (batch,) in data.build_training_epoch()])
    assert len(batch_values) > 1000
    assert not torch.isin(batch_values, data.histories.features[is_validation_step, 0]).any()


def test_short_history_is_padded_with_its_first_step(pumps, prepare_data):
    data = prepare_data(pumps, context=False, window=5)
    first_step = int(data.histories.first_step[3])
    [window] = data.sampler.gather_windows(data.histories, torch.tensor([first_step + 1]))
    assert torch.equal(window, data.histories.features[[first_step] * 4 + [first_step + 1]])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"sensors": ["flw"]}, 'no sensor "flw"'), ({"pca": 9}, "more than the 6"), ({"pca": 2.5}, "whole count")],
)
def test_invalid_options_are_rejected(pumps, prepare_data, options, message):
    with pytest.raises(InputError, match=message):
        prepare_data(pumps, **options)


@pytest.fixture(scope="module")
def densely_sampled_data(prepare_data):
    return prepare_data(Dataset("dense", simulate_fleet(8, 700, np.random.default_rng(0))))


@given(st.integers(0, 100), st.integers(1, 3000))
def test_features_do_not_depend_on_other_units_or_chunk_size(densely_sampled_data, seed, chunk_factor):
    fleet = densely_sampled_data.fleet
    preprocessor = densely_sampled_data.preprocessor
    is_missing = np.random.default_rng(seed).random(fleet.readings.shape) < 0.3
    fleet = replace(fleet, readings=np.where(is_missing, np.nan, fleet.readings))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rul.predictors.features.sequences._CHUNK_CELL_COUNT", 10 * chunk_factor)
        sequences, _ = FeatureSequences.from_fleet(fleet, preprocessor)
    single_units = [fleet.select_units([index]) for index in range(len(fleet))]
    expected = torch.cat([FeatureSequences.from_fleet(unit, preprocessor)[0].features for unit in single_units])
    assert len(sequences.age) < len(fleet.age) / 2
    torch.testing.assert_close(sequences.features, expected)
