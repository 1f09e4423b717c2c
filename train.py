"""`python train.py key=value ...` is `rul train key=value ...`."""

from rul.cli.main import main

if __name__ == "__main__":
    main("train")  # leads to @hydra.main, which tab completion looks for in this file
