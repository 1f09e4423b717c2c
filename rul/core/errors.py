"""The exception for invalid user input."""


class InputError(ValueError):
    """An invalid option, file or table. The command line prints the message without a traceback."""
