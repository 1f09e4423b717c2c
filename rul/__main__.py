"""`python -m rul` is the same as `rul`."""

from rul.cli.main import main

if __name__ == "__main__":
    main()
