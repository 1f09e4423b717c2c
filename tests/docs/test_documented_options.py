"""Every `model.`, `data.`, `trainer.` and `rig.` option that the manual shows has a default in conf/."""

import re
from pathlib import Path

import pytest
import yaml

from rul.api import Predictor

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
GROUPS = ("model", "data", "trainer", "rig")
FILE_SUFFIXES = ("pt", "onnx", "csv", "yaml", "py", "md")
# An override that starts with + adds a key of the user's own.
OPTION = re.compile(rf"(?<![\w.+/-])({'|'.join(GROUPS)})\.(?!(?:{'|'.join(FILE_SUFFIXES)})\b)([a-z_]\w*)\b(?!\*)")


@pytest.fixture(scope="module")
def existing_options():
    paths = [path for group in GROUPS for path in (ROOT / "conf" / group).glob("*.yaml")]
    return {(path.parent.name, key) for path in paths for key in yaml.safe_load(path.read_text(encoding="utf-8"))}


def find_options(markdown):
    """Python examples are skipped, since `model.x` is an attribute there."""
    return set(OPTION.findall(re.sub(r"```python\n.*?```", "", markdown, flags=re.DOTALL)))


def test_options_are_told_from_file_names_and_added_keys():
    markdown = "Set `model.epochs`, `data.*` or `rig.rpm=1 +data.mine=2`, and open `model.pt`."
    assert find_options(markdown) == {("model", "epochs"), ("rig", "rpm")}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_documented_options_exist(page, existing_options):
    methods = {("model", name) for name in dir(Predictor)}  # the manual's Python examples call a predictor `model`
    assert find_options(page.read_text(encoding="utf-8")) - existing_options - methods == set()
