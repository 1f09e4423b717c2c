"""Reporting the errors that a user can correct in one line, without a traceback."""

import difflib
import errno
import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from hydra.errors import ConfigCompositionException, HydraException, MissingConfigException
from omegaconf.errors import ConfigAttributeError, ConfigKeyError, OmegaConfBaseException
from yaml import YAMLError

from rul.core.errors import InputError

_EXTRA_BY_PLUGIN = {
    "joblib": "joblib",
    "ray": "ray",
    "submitit_local": "slurm",
    "submitit_slurm": "slurm",
    "optuna": "optuna",
}


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """Turn Ctrl-C, and the errors that `format_user_error` knows, into SystemExit."""
    try:
        yield
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except Exception as error:
        message = format_user_error(error)
        if message is None:
            raise
        sys.exit(message)


def format_user_error(error: BaseException) -> str | None:
    """Return the message for an `error` that the user can correct, or None for a bug, which needs its traceback."""
    match error:
        case InputError():
            return str(error)
        case MissingConfigException(missing_cfg_file=str(path), options=choices):
            group, _, name = path.rpartition("/")
            if group.startswith("hydra/") and name in _EXTRA_BY_PLUGIN:
                command = f'pip install ".[{_EXTRA_BY_PLUGIN[name]}]"'
                return f"{path} is an extra. Install it from the source directory: {command}"
            advice = f"Choose from: {format_choices(choices)}." if choices else "Name its directory with -cd."
            return f'There is no {group or "config"} "{name}". {advice}'
        case ConfigCompositionException(__cause__=ConfigAttributeError() | ConfigKeyError() as cause):
            matches = difflib.get_close_matches(str(cause.key), map(str, cause.parent_node or ()), n=1)
            advice = f'Did you mean "{matches[0]}"?' if matches else "--help lists the options."
            return f'There is no option "{cause.full_key}". {advice}'
        case OmegaConfBaseException():
            return str(error).splitlines()[0]
        case HydraException() | YAMLError():
            return " ".join((str(error) or str(error.__cause__)).split())
        case OSError(errno=errno.ENOSPC | errno.EDQUOT | errno.EFBIG):
            return f"Cannot write {error.filename or 'the results'}: {error.strerror}. Free disk space, and run again."
        case OSError(strerror=str()):
            return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return None


def format_choices(names: Iterable[str]) -> str:
    """List the choices of a config group. Files that begin with an underscore are only included by others."""
    return ", ".join(sorted(name for name in names if not name.startswith("_")))
