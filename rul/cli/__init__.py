"""The command line, and the only package that sees Hydra.

`main` selects the command, `launch` composes its config, `job` runs it, and `commands` calls the workflow and prints.
"""
