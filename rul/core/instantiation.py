"""Import and instantiation of the classes that a `_target_` key names in a config or a model file."""

from collections.abc import Collection, Iterable, Mapping
from inspect import signature
from pkgutil import resolve_name
from typing import Any

from rul.core.errors import InputError

TARGET_KEY = "_target_"


def resolve_class(target: str, base: type = object) -> Any:
    """Import and return the class with the dotted path `target`.

    Raises:
        InputError: If `target` cannot be imported or is not a subclass of `base`.
    """
    try:
        target_class = resolve_name(str(target))
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{target} cannot be imported: {error}.") from None
    if not (isinstance(target_class, type) and issubclass(target_class, base)):
        raise InputError(f"{target} is not a subclass of {base.__module__}.{base.__name__}.")
    return target_class


def instantiate_class(spec: Mapping[str, Any], base: type = object, **defaults: Any) -> Any:
    """Return an instance of the class that `spec` describes.

    Args:
        spec: The dotted path of the class under `_target_`, and the arguments of its constructor.
        base: The required base class.
        **defaults: Arguments that are passed only if the constructor declares them and `spec` leaves them unset.

    Raises:
        InputError: If the class cannot be resolved or does not accept the arguments.
    """
    target_class = resolve_class(spec.get(TARGET_KEY, ""), base)
    constructor = signature(target_class)
    arguments = {name: spec[name] for name in spec if name not in (TARGET_KEY, "_partial_")}
    for name, value in defaults.items():
        if name in constructor.parameters and arguments.get(name) is None:
            arguments[name] = value
    try:
        constructor.bind(**arguments)
    except TypeError as error:
        raise InputError(f"{spec[TARGET_KEY]} cannot be built: {error}.") from None
    return target_class(**arguments)


def validate_allowed_targets(targets: Iterable[str], allow: str | Collection[str] | None, source: object) -> None:
    """Check that a stored file names only classes that the user's allowed packages define.

    Args:
        targets: The dotted paths in the file.
        allow: The value of the option `allow`. Only the top-level package of each entry counts.
        source: The file, for the error message.

    Raises:
        InputError: If a target's path, or the module that defines the class, is outside those packages.
    """
    allowed_names = [allow] if isinstance(allow, str) else allow or ()
    allowed_packages = {name.partition(".")[0] for name in allowed_names}
    for target in targets:
        package = target.partition(".")[0]
        if package in allowed_packages:  # checked before the import, which executes the package
            package = resolve_class(target).__module__.partition(".")[0]
        if package not in allowed_packages:
            raise InputError(f"{source} needs outside code, {target}. If you trust it, add allow={package}.")
