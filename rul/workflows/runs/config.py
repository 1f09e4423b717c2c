"""The resolved configuration of a run, as stored in run.yaml."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from rul.core.io.atomic import write_atomically

# These keys do not affect a run's results, and may change when it is resumed.
INCIDENTAL_KEYS = {"output", "overwrite", "objective", "overrides", "version", "trainer.enable_progress_bar"}


class _ConfigDumper(yaml.SafeDumper):
    """Also quotes strings such as "1e3", which PyYAML reads as text but OmegaConf as a float."""


_ConfigDumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[\d_]+\.?[\d_]*[eE][-+]?\d+$"), list("-+0123456789")
)


def write_run_config(config: Mapping[str, Any], path: Path) -> None:
    """Write `config` as YAML from which `--config-name run` can repeat the run."""
    text = yaml.dump(dict(config), Dumper=_ConfigDumper, allow_unicode=True, sort_keys=False)
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def flatten_mapping(nested: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return `nested` with dotted keys.

    >>> flatten_mapping({"data": {"window": 30}, "seed": 0})
    {'data.window': 30, 'seed': 0}
    """
    flattened: dict[str, Any] = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flattened |= flatten_mapping(value, f"{prefix}{key}.")
        else:
            flattened[f"{prefix}{key}"] = value
    return flattened


def drop_incidental_keys(config: Mapping[str, Any]) -> dict[str, Any]:
    """Return `config` flattened, with only the keys that can affect the results."""
    return {key: value for key, value in flatten_mapping(config).items() if key not in INCIDENTAL_KEYS}
