"""Parsing of the labels with which tables and logs mark failures, repairs and censoring."""

import re
from collections.abc import Sequence
from enum import Enum, IntEnum, auto

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray, IntArray
from rul.core.errors import InputError
from rul.sources.table.options import ColumnMapping
from rul.sources.table.parsing.columns import ParsedColumns
from rul.sources.table.parsing.long_format import PivotedTableReader
from rul.sources.table.parsing.names import normalize_column_name, split_words


class EventType(Enum):
    """The meaning of a log entry. Simultaneous events are applied in the order of these members."""

    FAILURE = auto()
    REPAIR = auto()  # ends the stop after a failure; on a running unit, a preventive replacement
    PLANNED = auto()  # a replacement that is known to be preventive
    INSTALLATION = auto()
    IGNORED = auto()


class CensoringType(IntEnum):
    """What the label of a failed row says about the time of the failure."""

    UNSTATED = 0
    EXACT = 1
    LEFT = 2
    INTERVAL = 3


_FAILURE_WORDS = ("fail", "fails", "failed", "failure", "failures", "breakdown", "broke", "broken", "seized")
_STEMS_BY_EVENT_TYPE = {
    EventType.FAILURE: _FAILURE_WORDS,
    EventType.REPAIR: ("repair", "replace", "overhaul", "rebuil", "renew", "refurbish", "swap", "exchange"),
    EventType.INSTALLATION: ("install", "commission"),
    EventType.IGNORED: ("inspect", "lubric", "greas", "clean", "calibrat", "check", "note", "comment"),
}
_PLANNED_WORDS = {"planned", "preventive", "preventative", "scheduled"}
_AMBIGUOUS_QUALIFIERS = {
    *("no", "not", "non", "near", "false", "sensor"),  # "no failure found" is no failure
    *("unplanned", "unscheduled", "corrective", "emergency"),  # "emergency repair" may imply one
}
_BOOLEAN_BY_LABEL = {
    **dict.fromkeys(("true", "t", "yes", "y", "x", "ja", "wahr", "oui", "vrai"), True),
    **dict.fromkeys(("false", "f", "no", "n", "nein", "falsch", "non", "faux"), False),
}
_CENSORING_TYPE_BY_LABEL = {
    **dict.fromkeys(("exact", "exactfailure", "complete", "uncensored"), CensoringType.EXACT),
    **dict.fromkeys(("left", "leftcensored", "leftcensoring", "l", "lc"), CensoringType.LEFT),
    **dict.fromkeys(("interval", "intervalcensored", "intervalcensoring", "i", "ic"), CensoringType.INTERVAL),
}
_IS_FAILED_BY_LABEL = {
    **dict.fromkeys((*_FAILURE_WORDS, *_CENSORING_TYPE_BY_LABEL, "dead", "died", "event", "returned"), True),
    **dict.fromkeys(("right", "r", "rc", "censor", "suspend", "susp", "suspensions", "survivor"), False),
    **dict.fromkeys(("unfailed", "notfailed", "nofailure", "surviving", "working", "operating", "stillrunning"), False),
    **dict.fromkeys(("censored", "c", "rightcensored", "suspended", "s", "suspension", "survived", "runout"), False),
    **dict.fromkeys(("running", "inservice", "active", "alive", "ok", "normal", "healthy"), False),
}

# Patterns for a column name's lower-case words, joined by spaces.
_FAILED_NAME_PATTERN = r"\b(fail\w*|fault\w*|defect\w*|dead|death|died|broke\w*|breakdown|crack\w*|worn|event)\b"
_CENSORED_NAME_PATTERN = (
    r"\b((right)?cens(or\w*)?|suspen(ded|sions?)|surviv\w+|run ?out|running|alive|(in|of) ?service|active"
    r"|working|operating|operational|functional|functioning|healthy|intact|ok)\b"
)
_NEGATION_PATTERN = r"\b(not|no(?=.)|non|never|without|free|out of)\b"
_NEGATING_PREFIX_PATTERN = r"\b(un|non|not?)(?=fail|cens|broke|healthy)"


def classify_event(text: str, mapping: ColumnMapping) -> EventType | None:
    """Return the event type that `mapping` assigns to `text` or that its words imply, or None if it is ambiguous."""
    labels_by_type = {
        EventType.FAILURE: mapping.failure_events,
        EventType.REPAIR: mapping.repair_events,
        EventType.IGNORED: mapping.ignored_events,
    }
    for event_type, labels in labels_by_type.items():
        if normalize_column_name(text) in map(normalize_column_name, labels):
            return event_type
    words = set(split_words(text))
    matches = [key for key, stems in _STEMS_BY_EVENT_TYPE.items() if any(word.startswith(stems) for word in words)]
    if words & _PLANNED_WORDS and (matches == [EventType.REPAIR] or "change" in words):
        return EventType.PLANNED
    return matches[0] if len(matches) == 1 and not words & _AMBIGUOUS_QUALIFIERS else None


def parse_failure_flag(text: str, true_means_failed: bool = True) -> bool | None:
    """Return whether a cell says that the unit failed, or None if it is neither a boolean nor an outcome label."""
    boolean = _parse_boolean(text)
    return _parse_outcome_label(text) if boolean is None else boolean == true_means_failed


def read_failure_flags(table: ParsedColumns, column: str, rows: IntArray, true_means_failed: bool) -> FloatArray:
    """Read a column of outcomes.

    Args:
        table: The table, with `column` among its raw columns.
        column: Holds booleans, or labels such as "censored" and "failed", which are read literally.
        rows: Indices of the data rows, by unit and time.
        true_means_failed: False for a column that is true for censored units.

    Returns:
        For each row of `table`, 1 if it says that the unit failed, 0 if it says that it did not, NaN if it is empty.

    Raises:
        InputError: If one of `rows` holds other text.
    """
    texts, codes = table.encode_labels(column)
    has_censored_labels = any(_parse_outcome_label(text) is False for text in texts if text != column)

    def parse_cell(text: str) -> bool | None:
        if has_censored_labels and normalize_column_name(text) == "f":  # the initial of "failed", not of "false"
            return True
        return parse_failure_flag(text, true_means_failed)

    flags = np.array([parse_cell(text) for text in texts], float)
    is_unknown = (np.isnan(flags) & np.array([bool(text) for text in texts]))[codes[rows]]
    if is_unknown.any():
        advice = ", which does not say whether the unit failed. Use true and false, 1 and 0, or yes and no."
        raise table.build_error(column, rows[is_unknown].min(), advice)
    row_flags = flags[codes]
    reader = table.reader
    if isinstance(reader, PivotedTableReader) and column in reader.tags:
        unit_codes = table.encode_labels(reader.unit)[1]
        row_flags[rows] = _fill_tag_forward(row_flags[rows], unit_codes[rows], len(reader.tags))
    return row_flags


def read_censoring_types(table: ParsedColumns, columns: Sequence[str]) -> IntArray:
    """Return the `CensoringType` of each row of `table`, from the labels in its outcome `columns`."""
    row_types = np.zeros(len(table.row_numbers), np.int64)
    for column in columns:
        texts, codes = table.encode_labels(column)
        types = [_CENSORING_TYPE_BY_LABEL.get(normalize_column_name(text), CensoringType.UNSTATED) for text in texts]
        row_types = np.maximum(row_types, np.array(types)[codes])
    return row_types


def validate_flag_name(table: ParsedColumns, column: str, true_means_failed: bool) -> None:
    """Raise InputError if `column` holds booleans and its name contradicts `true_means_failed`."""
    texts = table.encode_labels(column)[0]
    has_labels = any(_parse_outcome_label(text) is not None for text in texts if text != column)
    if has_labels or _infer_name_polarity(column) in (None, true_means_failed):
        return
    option = "failed" if true_means_failed else "censored"
    opposite_option = "censored" if true_means_failed else "failed"
    meaning = "failed" if true_means_failed else "has not failed"
    raise InputError(
        f'data.{option}="{column}" means that a unit {meaning} where the column is true, but its name says the '
        f'opposite. Give data.{opposite_option}="{column}" instead. If the name is misleading, rename the column.'
    )


def _fill_tag_forward(flags: FloatArray, unit_codes: IntArray, tag_count: int) -> FloatArray:
    """Extend a flag that is a tag to the timestamps of the other tags. The rows are in order of unit and time.

    A false flag holds until the next flag. A failure covers only the other tags of the same scan, since later
    readings show that the unit ran on.
    """
    by_unit = pd.Series(flags).groupby(unit_codes)
    latest = by_unit.ffill()
    return latest.where(latest == 0, by_unit.ffill(limit=tag_count)).to_numpy()


def _parse_boolean(text: str) -> bool | None:
    try:
        return {0.0: False, 1.0: True}.get(float(text.replace(",", ".")))
    except ValueError:
        return _BOOLEAN_BY_LABEL.get(normalize_column_name(text))


def _parse_outcome_label(text: str) -> bool | None:
    """Return True for a label such as "failed", False for one such as "suspended", and None for other text."""
    return _IS_FAILED_BY_LABEL.get(normalize_column_name(text))


def _infer_name_polarity(column: str) -> bool | None:
    """Return True if the name describes failed units, False if it describes censored ones, and otherwise None."""
    name = re.sub(_NEGATING_PREFIX_PATTERN, "not ", " ".join(split_words(column)))
    is_negated = bool(re.search(_NEGATION_PATTERN, name))
    if re.search(_FAILED_NAME_PATTERN, name):  # takes precedence, as in "failed in service" or "suspension cracked"
        return not is_negated
    return is_negated if re.search(_CENSORED_NAME_PATTERN, name) else None
