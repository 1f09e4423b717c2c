"""Recognition of the stresses of an accelerated test, whose strong effect resembles target leakage."""

import re

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.sources.table.options import StressRelation
from rul.sources.table.parsing.names import split_words

_NAME_PATTERN_BY_RELATION: dict[StressRelation, str] = {
    "arrhenius": r"\b(celsius|centigrade|temp|temperature|deg ?c|degrees c)\b|^(t )?c$",
    "power": (
        r"\b(volts?|voltage|kv|stress|strain|load|force|pressure|amps?|mpa|ksi|psi|torque|rpm|speed|humidity|rh)\b"
        r"|\bcurrent( m?a| density)?$"
    ),
}
_MAX_LEVEL_COUNT = 10  # a test has a few set points, and field conditions have many values
_MIN_UNITS_PER_LEVEL = 3


def _has_set_points(values: FloatArray, fleet: Fleet) -> bool:
    """Return whether `values` (units,) are a few levels, each of which several machines share."""
    unit_counts = pd.Series(fleet.unit_counts).groupby(values).sum()
    has_few_levels = 2 <= len(unit_counts) <= _MAX_LEVEL_COUNT and unit_counts.median() >= _MIN_UNITS_PER_LEVEL
    return bool(has_few_levels and not np.isnan(values).any())


def infer_stress_relation(name: str, values: FloatArray, fleet: Fleet) -> StressRelation | None:
    """Return the usual life-stress relation of a numeric column that has the name and the set points of a stress."""
    words = " ".join(split_words(name))
    relations = [relation for relation, pattern in _NAME_PATTERN_BY_RELATION.items() if re.search(pattern, words)]
    return relations[0] if relations and _has_set_points(values, fleet) else None
