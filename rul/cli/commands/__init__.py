"""One module for each command. Its `run_command(directory)` calls a workflow, commits the results and prints them.

`directory.config` holds the resolved options of conf/COMMAND.yaml.
"""
