"""Migration of model files from formats 1 and 2. tests/stored checks that their predictions stay the same."""

from pathlib import Path

import pytest
import torch

from rul.predictors.serialization.migration import FORMAT_VERSION, migrate_content
from rul.predictors.serialization.model_file import load_model, read_content, save_model
from rul.predictors.serialization.renamed_keys import rename_keys, rename_weight_keys

STORED_DIRECTORY = Path(__file__).parents[2] / "stored"


def parametrize_runs(pattern):
    runs = sorted(STORED_DIRECTORY.glob(pattern))
    return pytest.mark.parametrize("run", runs, ids=[f"{run.parent.name}-{run.name}" for run in runs])


def collect_key_paths(value, prefix=""):
    if isinstance(value, list):
        return {path for item in value for path in collect_key_paths(item, prefix)}
    if not isinstance(value, dict):
        return {prefix}
    return {prefix} | {path for key, item in value.items() for path in collect_key_paths(item, f"{prefix}.{key}")}


@parametrize_runs("format2/*")
def test_migration_leaves_no_key_that_the_predictor_ignores(run):
    """Validation drops unknown keys silently, so an unrenamed field with a default would lose its value."""
    migrated = migrate_content(read_content(run / "model.pt"))["metadata"]
    assert collect_key_paths(migrated) - collect_key_paths(load_model(run).metadata.model_dump()) == set()


@parametrize_runs("format[12]/*")
def test_migrated_model_is_saved_in_current_format(run, tmp_path):
    model = load_model(run)
    path = save_model(model, tmp_path)
    content = read_content(path)
    assert content["format"] == FORMAT_VERSION
    assert migrate_content(content) is content
    reloaded = load_model(path)
    torch.testing.assert_close(reloaded.state_dict(), model.state_dict(), rtol=0, atol=0, equal_nan=True)
    assert repr(reloaded.metadata.model_dump()) == repr(model.metadata.model_dump())


def test_keys_that_are_data_are_not_renamed():
    table = {"old": "new", "by_column": ("by_name", {"*": ("*", {"old": "new"})})}
    value = {"old": {"old": 1}, "by_column": {"old": [{"old": 2, "other": 3}]}}
    assert rename_keys(value, table) == {"new": {"old": 1}, "by_name": {"old": [{"new": 2, "other": 3}]}}


def test_weights_of_a_custom_network_are_not_renamed():
    weights = {"calibration.scores": 1, "members.0.calibration.scores": 2, "members.0.network.found": 3}
    assert list(rename_weight_keys(weights)) == ["calibrator.standardized_quantiles", *list(weights)[1:]]
