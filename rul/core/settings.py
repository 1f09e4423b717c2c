"""The base class of validated options, whose defaults come from the YAML files in conf/."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from rul.core.errors import InputError

_PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has conf/ inside the package, and a source checkout has it next to the package.
CONFIG_DIRECTORY = (
    _PACKAGE_DIRECTORY if (_PACKAGE_DIRECTORY / "conf").is_dir() else _PACKAGE_DIRECTORY.parent
) / "conf"
_MISSING_VALUE = "???"  # OmegaConf's marker of a mandatory value

Proportion = Annotated[float, Field(ge=0, le=1)]
RiskLevel = Annotated[float, Field(ge=0.001, le=0.5)]  # the quantile grid of a `Prediction` resolves no smaller one


@cache
def load_default_config(name: str) -> dict[str, Any]:
    """Return the values of conf/`name`.yaml, merged over those of the files in its `defaults` list.

    The result is cached and must not be modified.
    """
    values = yaml.safe_load((CONFIG_DIRECTORY / f"{name}.yaml").read_bytes()) or {}
    inherited: dict[str, Any] = {}
    for entry in values.pop("defaults", []):
        if isinstance(entry, str) and entry != "_self_":
            inherited |= load_default_config((Path(name).parent / entry.partition("@")[0]).as_posix())
    return inherited | values


class Settings(BaseModel):
    """Immutable options that are validated on construction.

    A subclass declares each option's type and range. The defaults and descriptions are in conf/`config_name`.yaml.

    Raises:
        InputError: If an option is unknown, missing or out of range.
    """

    config_name: ClassVar[str | None] = None

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
    )

    def __init__(self, **options: Any) -> None:
        try:
            super().__init__(**self.get_defaults() | options)
        except ValidationError as error:
            raise InputError(_format_validation_error(error, list(type(self).model_fields))) from None

    @classmethod
    def get_defaults(cls) -> dict[str, Any]:
        """Return the default of each option that has one. The YAML file takes precedence over the field."""
        config = load_default_config(cls.config_name) if cls.config_name else {}
        field_defaults = {
            name: field.get_default(call_default_factory=True)
            for name, field in cls.model_fields.items()
            if not field.is_required()
        }
        return field_defaults | {
            name: config[name] for name in cls.model_fields if config.get(name, _MISSING_VALUE) != _MISSING_VALUE
        }

    @classmethod
    def from_mapping(cls, options: Mapping[str, Any]) -> Self:
        """Build the settings from `options`, ignoring keys that are not fields of this class."""
        return cls(**{name: options[name] for name in cls.model_fields if name in options})

    def list_non_default_options(self) -> list[str]:
        """Return the names of the options whose values differ from their defaults."""
        defaults = self.get_defaults()
        values = self.model_dump(mode="json", include=set(defaults))
        return [name for name, default in defaults.items() if values[name] != default]


def _format_validation_error(error: ValidationError, valid_names: list[str]) -> str:
    details = error.errors()[0]
    reason = details["msg"].removeprefix("Value error, ")
    if not details["loc"]:
        return reason
    name = details["loc"][0]
    if details["type"] == "extra_forbidden":
        return f'There is no option "{name}". The options: {", ".join(valid_names)}.'
    if details["type"] == "missing":
        return f"{name} has no default: give it a value."
    return f"{name}={details['input']} is not valid: {reason[0].lower()}{reason[1:]}."
