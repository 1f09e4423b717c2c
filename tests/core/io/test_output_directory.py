"""Transactional writes, and the protection of files that the manifest does not list."""

import shutil
from pathlib import Path

import pytest

from rul.core.errors import InputError
from rul.core.io.manifest import METADATA_DIRECTORY, OutputManifest, read_run_config
from rul.core.io.output_directory import COMMIT_DIRECTORY, lock_directory, stage_outputs, validate_overwrite

RESULT_NAMES = ["model.pt", "predictions.csv", "metrics.json"]


def write_results(directory, text):
    with lock_directory(directory), stage_outputs(directory, OutputManifest("train"), keep_existing=False) as staging:
        for name in RESULT_NAMES:
            (staging / name).write_text(text)


@pytest.mark.parametrize("completed_move_count", range(4))
def test_interrupted_commit_never_mixes_runs_and_is_completed_by_next_writer(tmp_path, completed_move_count):
    remaining_moves = iter(range(completed_move_count))
    original_replace = Path.replace

    def replace_or_interrupt(source, target):
        if source.is_relative_to(tmp_path / COMMIT_DIRECTORY) and next(remaining_moves, None) is None:
            raise KeyboardInterrupt
        return original_replace(source, target)

    write_results(tmp_path, "old")
    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_interrupt)
        write_results(tmp_path, "new")
    assert {path.read_text() for path in tmp_path.glob("[!.]*")} == {(tmp_path / "model.pt").read_text()}
    with lock_directory(tmp_path):
        assert [(tmp_path / name).read_text() for name in RESULT_NAMES] == ["new"] * 3


def test_only_unmodified_results_may_be_overwritten(tmp_path):
    write_results(tmp_path, "old")
    validate_overwrite(tmp_path, RESULT_NAMES, [])
    with pytest.raises(InputError, match="this command's input"):
        validate_overwrite(tmp_path, RESULT_NAMES, [tmp_path / "predictions.csv"])
    (tmp_path / "predictions.csv").write_text("edited")
    with pytest.raises(InputError, match=r"predictions\.csv has changed"):
        validate_overwrite(tmp_path, RESULT_NAMES, [])


def test_directory_without_manifest_is_readable_but_not_overwritten(tmp_path):
    write_results(tmp_path, 'trained_on "simulated" ,lower,upper')
    (tmp_path / "run.yaml").write_text("command: train\noutput: run\n")
    shutil.rmtree(tmp_path / METADATA_DIRECTORY)
    assert OutputManifest.from_directory(tmp_path).list_managed_files(tmp_path) == []
    with pytest.raises(InputError, match="manifest"):
        validate_overwrite(tmp_path, RESULT_NAMES, [])
    assert read_run_config(tmp_path)["command"] == "train"
