"""What a column's name suggests about its role in the sampling design."""

import re
from enum import Enum, auto

from rul.sources.table.parsing.names import split_words
from rul.sources.table.parsing.times import find_time_unit


class NameRole(Enum):
    """The role that a name suggests. The column's contents must agree."""

    COUNT = auto()
    POSSIBLE_COUNT = auto()
    SURVIVOR_COUNT = auto()  # beside the failures, in a table with a row for each age
    ENTRY = auto()
    INTERVAL_START = auto()
    START = auto()  # of the observation or of the interval


_UNIT_NOUN = r"(units?|items?|machines?|devices?|parts?|pieces|pcs|specimens?|samples?|components?|assets?|obs\w*)"
_NUMBER_WORD = r"(n|no|nr|num|number|count|qty|quantity)"
_COUNT_PATTERN_BY_ROLE = {
    NameRole.SURVIVOR_COUNT: (
        rf"(({_NUMBER_WORD}|units) (of )?)?(suspen(sions?|ded)|surviv(ors?|ed|ing)|(right )?censored|withdrawn|at risk)"
    ),
    NameRole.COUNT: (
        r"(total )?(quantit(y|ies)|qty|counts?|cnt|freq(uency|uencies)?|multiplicity|units|pieces|pcs|anzahl|cases)"
        rf"|{_NUMBER_WORD} (of )?{_UNIT_NOUN}|{_UNIT_NOUN} (count|qty|quantity)|group size|(case|freq\w*) weights?"
        rf"|({_NUMBER_WORD}|units) in (state|group|(sub)?set|row)"
    ),
    NameRole.POSSIBLE_COUNT: (
        r"n|num|number|weights?|wt|total|amount|population|(batch|lot|sample) size"
        r"|(qty|quantity) \w+|\w+ (qty|quantity)|(n|no|num|number) of \w+ (units|items)"
    ),
}
# Words that say how a time is measured, and not which time it is.
_MEASURE_WORDS = {"age", "time", "t", "date", "at", "of", "in", "on", "the", "when", "operating", "service"}
_OBSERVATION = r"(observation|obs|monitoring|records?|recording|study|follow ?up|window|tracking)"
_START = r"(start(ed|s|ing)?|begin(s|ning)?|began|from|since)"
_TIME_PATTERN_BY_ROLE = {
    NameRole.ENTRY: (
        rf"((delayed|late|study|{_OBSERVATION}) )?(entry|enter(ed)?)|(left ?|l)?trunc\w*|{_OBSERVATION} {_START}"
        rf"|{_START} {_OBSERVATION}|(observed|monitored|tracked|recorded) {_START}|first (observed|observation|seen)"
    ),
    NameRole.INTERVAL_START: (
        r"(last|prev(ious)?) ((known|seen|inspect\w+) )?(inspect\w*|check(ed)?|ok|good|working|pass\w*|alive)"
        r"|interval (start|begin|left|lower|from)|start interval|(lower|left)( (bound|limit|end ?point|end))?"
    ),
    NameRole.START: rf"t?{_START}|initial|first|0|l|lo|low",
}


def classify_name(column: str) -> NameRole | None:
    """Return the role that the name `column` suggests, or None for a name such as "cylinder count"."""
    words = split_words(column.replace("#", " number "))
    for count_role, pattern in _COUNT_PATTERN_BY_ROLE.items():
        if re.fullmatch(pattern, " ".join(words)):
            return count_role
    subject = " ".join(word for word in words if word not in _MEASURE_WORDS and not find_time_unit(word))
    role = next((role for role, pattern in _TIME_PATTERN_BY_ROLE.items() if re.fullmatch(pattern, subject)), None)
    return NameRole.ENTRY if role is NameRole.START and "age" in words else role
