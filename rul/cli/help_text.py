"""The list of options in `rul COMMAND --help`. Their descriptions are the comments in conf/."""

import json
import re
from collections.abc import Iterator
from typing import Any

from hydra.core.global_hydra import GlobalHydra
from omegaconf import DictConfig, OmegaConf

from rul.cli.errors import format_choices
from rul.core.settings import CONFIG_DIRECTORY
from rul.workflows.runs.config import flatten_mapping

_COMMENTED_KEY_PATTERN = re.compile(r"^(\w+):.*?  # (.+)$", re.MULTILINE)


def iter_help_lines(config: DictConfig) -> Iterator[str]:
    """Yield the choices of each config group, then each option of `config` with its value and its description."""
    options: Any = OmegaConf.to_container(config)
    comments = _read_comments(options.pop("command"), options.get("model", {}).get("name"))
    config_loader = GlobalHydra.instance().config_loader()
    yield "Options, with their current values (??? marks a required one):"
    for group, choice in options.pop("hydra")["runtime"]["choices"].items():
        if "/" not in group and (choices := format_choices(config_loader.get_group_options(group))):
            yield f"  {group}={choice or 'null'}, of: {choices}"
    for key, value in flatten_mapping(options).items():
        text = json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str).replace('"', "")
        comment = comments.get(key) or comments.get(f"data.{key}", "")  # `rul predict` has reader options at top level
        yield f"  {f'{key}={text}':32} {comment}".rstrip()


def _read_comments(command: str, model_name: str | None) -> dict[str, str]:
    """Return the end-of-line comments by dotted key. A later file overrides an earlier one."""
    names = ["common", command, "trainer/default", "rig/custom", "model/bigru_ivbi"]
    paths = [
        *sorted(CONFIG_DIRECTORY.glob("data/*.yaml")),
        *(CONFIG_DIRECTORY / f"{name}.yaml" for name in names),
        *CONFIG_DIRECTORY.glob(f"model/{model_name}.yaml"),
    ]
    return {
        f"{path.parent.name}.{key}".removeprefix("conf."): comment
        for path in paths
        for key, comment in _COMMENTED_KEY_PATTERN.findall(path.read_text(encoding="utf-8"))
    }
