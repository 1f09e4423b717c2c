"""Typed reports of input that was excluded, truncated or assumed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum
from typing import Any, Self


class Severity(StrEnum):
    """Whether an issue could change the result."""

    INFO = "info"  # the result does not depend on the affected data
    CRITICAL = "critical"  # the affected data could change the result, so the result must not be an all-clear


class IssueCode(Enum):
    """Base class of the codes. A member's value is its message, with the fields {unit}, {column} and {value}."""


@dataclass(frozen=True)
class DataQualityIssue:
    """One defect of the input. Code branches on `code` and `severity`, never on `message`.

    Attributes:
        code: The kind of defect.
        severity: Whether the defect could change the result.
        unit: The name of the affected unit or recording file, or None for the whole input.
        column: The name of the affected column or the number of the channel, from 1. None means all of them.
        value: The offending value, a count or another detail for the message.
    """

    code: IssueCode
    severity: Severity
    unit: str | None = None
    column: str | int | None = None
    value: str | float | None = None

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any], codes: type[IssueCode]) -> Self:
        """Invert `to_dict`. `codes` is the enumeration that defines the issue's code."""
        code = codes[fields["code"].upper()]
        return cls(code, Severity(fields["severity"]), fields["unit"], fields["column"], fields["value"])

    @property
    def is_critical(self) -> bool:
        return self.severity is Severity.CRITICAL

    @property
    def message(self) -> str:
        return str(self.code.value.format(unit=self.unit, column=self.column, value=self.value))

    def to_dict(self) -> dict[str, str | float | None]:
        """Return the fields and the message as JSON values."""
        return {
            "code": self.code.name.lower(),
            "severity": self.severity.value,
            "unit": self.unit,
            "column": self.column,
            "value": self.value,
            "message": self.message,
        }


def has_critical_issue(issues: Iterable[DataQualityIssue]) -> bool:
    """Return whether any of `issues` could change the result."""
    return any(issue.is_critical for issue in issues)
