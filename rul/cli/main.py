"""The entry point of `rul COMMAND key=value ...`. It answers `--help` and `--version` without importing Hydra."""

import os
import sys
from typing import NamedTuple

from rul.core.workers import THREAD_COUNT_VARIABLES


class CommandHelp(NamedTuple):
    summary: str
    example: str


COMMANDS = {
    "train": CommandHelp("train and evaluate a model", "rul train model=history_rnn data=fd001"),
    "evaluate": CommandHelp("evaluate a trained model", "rul evaluate run=DIR"),
    "compare": CommandHelp("summarize a directory of runs", "rul compare input=DIR"),
    "predict": CommandHelp("rank units in service by risk", "rul predict run=DIR input=FILE"),
    "export": CommandHelp("write a model as ONNX", "rul export run=DIR"),
    "diagnose": CommandHelp("find the fault in one recording", "rul diagnose input=FILE rig=cwru"),
    "monitor": CommandHelp("track bearing health over time", "rul monitor input=DIR rig=ims"),
    "index": CommandHelp("score one health index", "rul index input=DIR rig=ims index=rms"),
}
_USAGE = "\n".join(
    [
        "rul: the remaining useful life of machines, with prediction intervals\n",
        "usage: rul COMMAND [-m] [key=value ...]\n",
        *(f"  {name:9} {summary + ':':35} {example}" for name, (summary, example) in COMMANDS.items()),
        "\n`rul COMMAND --help` lists its options. With -m, key=a,b,c runs one job for each value.",
    ]
)


def main(*leading_arguments: str) -> None:
    """Run the command in `sys.argv`. A script for one command, such as train.py, passes its name as an argument."""
    command, *arguments = [*leading_arguments, *sys.argv[1:]] or ["--help"]
    if command == "help" and arguments:
        command = arguments[0]
        arguments = ["--help"]
    if command in ("-sc", "--shell-completion"):  # Hydra's completion script does not know about commands
        _, *typed_words = os.environ.get("COMP_LINE", "rul train ").split(" ")
        if len(typed_words) < 2:
            return print(*COMMANDS, sep="\n")
        arguments = [command, *arguments]
        command = typed_words[0]
        os.environ["COMP_LINE"] = " ".join(["rul", *typed_words[1:]])
    if command in ("--help", "-h", "help"):
        return print(_USAGE)
    if "--version" in (command, *arguments):
        from importlib.metadata import version

        return print("rul", version("rul"))
    if command not in COMMANDS:
        sys.exit(f'There is no command "{command}". The commands: {", ".join(COMMANDS)}.')

    # Threads gain little on networks this small, stall on a busy machine, and change a result's last digits.
    for name in THREAD_COUNT_VARIABLES:
        os.environ.setdefault(name, os.environ.get(THREAD_COUNT_VARIABLES[0], "1"))

    from rul.cli.launch import launch_command

    if not leading_arguments:
        sys.argv[0] = "rul"  # the program name for which Hydra installs completion
    summary, example = COMMANDS[command]
    return launch_command(command, arguments, f"{summary}, as in: {example}")
