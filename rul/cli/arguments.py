"""Parsing the arguments after a command: Hydra's flags, and overrides, which are quoted to fit Hydra's grammar."""

import argparse
import os
import re
from itertools import accumulate
from pathlib import Path
from typing import NoReturn

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Override
from hydra.errors import HydraException

from rul.core.errors import InputError

# The values of these keys are text, even if they look like numbers. `changes` is a path only in `rul predict`.
_PATH_KEYS = {"output", "run", "init", "input", "earlier", "events", "attributes", "codes", "failures"}
_PATH_KEYS |= {f"data.{name}" for name in ("path", "events", "attributes", "codes", "failures", "changes")}
_INFO_CHOICES = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
_MODEL_SELECTING_KEYS = {"model", "model._target_", "experiment", "init"}


class CommandParser(argparse.ArgumentParser):
    """Unlike Hydra's parser, this accepts flags between overrides, and reports an error in one line."""

    def __init__(self, command: str, description: str) -> None:
        super().__init__(f"rul {command}", "%(prog)s [flags] [key=value ...]", description, add_help=False)
        self.add_argument("overrides", nargs="*", help=argparse.SUPPRESS)
        flags = self.add_argument_group("Flags (--hydra-help has more)")
        add_flag = flags.add_argument
        add_flag("-h", "--help", action="store_true", help="show this, for the options given so far")
        add_flag("-m", "--multirun", action="store_true", help="run key=a,b,c as one job for each value")
        add_flag("-cd", "--config-dir", metavar="DIR", type=_parse_directory, help="also look for YAML files here")
        add_flag("-cp", "--config-path", metavar="DIR", type=_parse_directory, help="look for YAML files here first")
        add_flag("-cn", "--config-name", metavar="NAME", default=command, help="start from NAME.yaml")
        add_flag("-p", "--package", help=argparse.SUPPRESS)
        add_exclusive_flag = flags.add_mutually_exclusive_group().add_argument
        add_exclusive_flag("-c", "--cfg", choices=["job", "hydra", "all"], help="print the config as YAML, and exit")
        add_exclusive_flag("-i", "--info", choices=_INFO_CHOICES, nargs="?", const="all", help=argparse.SUPPRESS)
        for names in (["-sc", "--shell-completion"], ["--hydra-help"], ["--resolve"], ["-r", "--run"]):
            add_flag(*names, action="store_true", help=argparse.SUPPRESS)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{self.prog}: {message}. `{self.prog} --help` lists the options, which are key=value.")


def parse_overrides(arguments: list[str], is_sweep: bool, config_name: str = "") -> list[Override]:
    """Parse the key=value `arguments`, and prepend the group choices that they imply.

    `data._target_` implies `data=custom`. In the config "train", `data=table` implies `model=auto`, which Hydra's
    defaults lists cannot express.

    Raises:
        InputError: If an argument is not an override, or removes a required key.
    """
    overrides = [_parse_argument(argument, is_sweep) for argument in arguments]
    keys = {override.key_or_group for override in overrides}
    implied_arguments = []
    if "data._target_" in keys and "data" not in keys:
        implied_arguments.append("data=custom")
    if config_name == "train" and "data=table" in arguments and keys.isdisjoint(_MODEL_SELECTING_KEYS):
        implied_arguments.append("model=auto")
    return [_parse_argument(argument, is_sweep) for argument in implied_arguments] + overrides


def quote_value(text: str) -> str:
    """Return `text` as a single-quoted string of Hydra's override grammar."""
    escaped = re.sub(r"(\\*)('|$)", lambda match: 2 * match[1] + (match[2] and "\\'"), text)
    return f"'{escaped}'"


def unquote_values(overrides: str) -> str:
    """Remove the quotes from those values in `overrides` that have no quote or comma, for display."""
    return re.sub(r"='([^',]*)'", r"=\1", overrides)


def _parse_directory(text: str) -> Path:
    directory = Path(text).expanduser().resolve()
    if not directory.is_dir():
        raise argparse.ArgumentTypeError(f"there is no such directory as {text}")
    return directory


def _parse_argument(argument: str, is_sweep: bool) -> Override:
    key, separator, value = argument.partition("=")
    if re.fullmatch(r"~(model|data|rig|trainer|optimizer)(\.(name|tasks|_target_))?", key):
        raise InputError(f"{key[1:]} can be set, but not removed.")
    key = re.sub(r"^\+?(?=\w.*\._target_$)", "++", key)  # valid whether or not the group's file has a _target_
    override = _try_parse(f"{key}={_escape_value(key.lstrip('+'), value, is_sweep)}" if separator else argument)
    if override is None or not key:
        raise InputError(f'"{argument}" is not key=value. Put quotes around a value that has spaces.')
    return override


def _escape_value(key: str, value: str, is_sweep: bool) -> str:
    """Quote whatever Hydra's grammar would reject or alter, such as `données (1).csv` or `007`."""
    if value.startswith(("'", '"')):
        return _escape_item(key, value)
    items = _split_items(value)
    is_single_path = key == "output" or (key in _PATH_KEYS and os.path.exists(value))  # noqa: PTH110 (any text)
    if len(items) > 1 and (is_single_path or (", " in value and not is_sweep)):
        return quote_value(value)
    return ",".join(_escape_item(key, item) for item in items)


def _escape_item(key: str, item: str) -> str:
    is_flat_list = re.fullmatch(r"\[[^\[\]{}'\"]+\]", item)
    if is_flat_list and key not in _PATH_KEYS:
        return f"[{','.join(_escape_item(key, element) for element in _split_items(item[1:-1]))}]"
    override = _try_parse(f"key={item}")
    if override is None or re.fullmatch(r"0\d+|\d+(_\d+)+", item):  # Hydra would read 007 as 7, and 1_2 as 12
        return quote_value(item)
    is_bare_text = item != "null" and not item.startswith(("'", '"')) and not override.is_sweep_override()
    return quote_value(item) if is_bare_text and key in _PATH_KEYS else item


def _split_items(value: str) -> list[str]:
    """Split `value` at the commas outside brackets."""
    depths = accumulate((character in "[({") - (character in "])}") for character in value)
    marked = (
        "\0" if character == "," and not depth else character for character, depth in zip(value, depths, strict=True)
    )
    return re.split(r"\0 *", "".join(marked))


def _try_parse(argument: str) -> Override | None:
    try:
        return OverridesParser.create().parse_override(argument)
    except HydraException:
        return None
