"""The reasons for which training excludes a column."""

from enum import Enum, unique


@unique
class ExclusionReason(Enum):
    """A member's value is the text of its note."""

    IGNORED = "named in data.ignore"
    EMPTY = "empty"
    CONSTANT = "constant"
    DATES = "dates"
    UNNAMED_TEXT = "text with no unique column name"
    UNNAMED = "no name by which to find it in a later file"
    FREE_TEXT = "free text or an id"
    ROW_INDEX = "a row number or id"
    SERIAL_NUMBER = "a serial number or id"
    TIME_COUNTER = "only counts time or rows"
    OUTCOME_NAME = "named like an outcome; if it is known from the start, name it in data.keep"
    REDUNDANT_SENSOR = "follows the remaining life, as the signal does; to use it, name it in data.keep"
    SUSPECTED_LEAK = "may leak the outcome; name it in data.keep or data.ignore"

    FAILURE_FLAG = "target leakage: it is the failure flag"
    MARKS_FAILURE = "target leakage: it marks the failure"
    ONLY_IN_LAST_ROW = "target leakage: it is filled in only at the end of a record"
    ONLY_IN_FAILED_UNITS = "target leakage: only failed units have it"
    SEPARATES_OUTCOMES = "target leakage: it separates failed from censored units"
    REMAINING_LIFE = "target leakage: it is the remaining life"
    FUNCTION_OF_REMAINING_LIFE = "target leakage: it is a function of the remaining life"
    LIFETIME = "target leakage: it is the lifetime or the time of failure"
    FUNCTION_OF_LIFETIME = "target leakage: it is a function of the lifetime"
