"""`python evaluate.py key=value ...` is `rul evaluate key=value ...`."""

from rul.cli.main import main

if __name__ == "__main__":
    main("evaluate")  # leads to @hydra.main, which tab completion looks for in this file
