"""Simulated field data: Weibull lives, a short follow-up, and heavy right censoring."""

import numpy as np
import pandas as pd

START_DATE = pd.Timestamp("2025-01-01")
_BASELINE_ERRORS_PER_DAY = 0.002
_PRECURSOR_ERRORS_PER_DAY = 1.5


def field_table(
    units: int = 2000, shape: float = 1.2, failing: float = 0.08, days: int = 60, warned: float = 0.6, seed: int = 0
) -> tuple[pd.DataFrame, pd.Series]:
    """Simulate daily rows of units that are all new on START_DATE.

    `errors` is a cumulative count that is the only precursor of failure. `load` and `site` have no effect.

    Args:
        units: The number of units.
        shape: The Weibull shape of the lives.
        failing: The expected fraction of units that fail within `days`.
        days: The length of the follow-up.
        warned: The fraction of failures before which errors become frequent, for about a week.
        seed: The random seed.

    Returns:
        The table, with the columns unit, date, site, errors, load and failed, and the true life in days by unit.
    """
    rng = np.random.default_rng(seed)
    lives = np.ceil(days * (rng.exponential(size=units) / -np.log1p(-failing)) ** (1 / shape))
    lengths = lives.clip(max=days).astype(int) + 1
    unit_index = np.repeat(np.arange(units), lengths)
    day = np.arange(len(unit_index)) - np.repeat(np.cumsum(lengths) - lengths, lengths)
    lead_days = np.where(rng.random(units) < warned, rng.gamma(3, 7 / 3, units), -1)
    error_counts = rng.poisson(
        np.where(lives[unit_index] - day <= lead_days[unit_index], _PRECURSOR_ERRORS_PER_DAY, _BASELINE_ERRORS_PER_DAY)
    )
    names = np.char.add("U", np.arange(1, units + 1).astype(str))
    columns = {
        "unit": names[unit_index],
        "date": START_DATE + pd.to_timedelta(day, "D"),
        "site": rng.choice(["north", "south", "west"], units)[unit_index],
        "errors": pd.Series(error_counts).groupby(unit_index).cumsum(),
        "load": rng.lognormal(3, 1, len(unit_index)).round(1),
        "failed": day == lives[unit_index],
    }
    return pd.DataFrame(columns), pd.Series(lives, names)
