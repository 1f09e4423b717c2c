"""Loading of damaged and unsafe model files."""

from pathlib import Path

import pytest
import torch

from rul.core.errors import InputError
from rul.predictors.serialization import model_file


class CodeExecutingPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def flip_bytes(content):
    middle = len(content) // 2
    return content[:middle] + bytes(byte ^ 255 for byte in content[middle : middle + 200]) + content[middle + 200 :]


@pytest.mark.parametrize("corrupt", [lambda content: content[:-300], lambda _: b"", lambda _: b"text", flip_bytes])
def test_corrupt_bytes_are_rejected(get_run_directory, tmp_path, corrupt):
    (tmp_path / "model.pt").write_bytes(corrupt((get_run_directory("history_rnn") / "model.pt").read_bytes()))
    with pytest.raises(InputError, match="is damaged"):
        model_file.load_model(tmp_path)


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format": 99}, "format 99"), ({"weights": {}}, "damaged"), ({"kind": "os:system"}, "damaged")],
)
def test_invalid_content_is_rejected(get_run_directory, tmp_path, change, message):
    torch.save(
        torch.load(get_run_directory("history_rnn") / "model.pt", weights_only=True) | change, tmp_path / "model.pt"
    )
    with pytest.raises(InputError, match=message):
        model_file.load_model(tmp_path)


def test_loading_executes_no_code(tmp_path):
    torch.save({"format": 1, "facts": CodeExecutingPickle(tmp_path / "executed")}, tmp_path / "model.pt")
    with pytest.raises(InputError):
        model_file.load_model(tmp_path)
    assert not (tmp_path / "executed").exists()


@pytest.mark.slow
def test_file_contains_no_import_path(get_run_directory):
    assert b"rul." not in (get_run_directory("bigru_ivbi") / "model.pt").read_bytes()
