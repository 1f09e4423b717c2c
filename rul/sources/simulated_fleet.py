"""A built-in fleet of simulated pumps, for examples that run offline."""

from math import ceil

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from rul.core.fleet import Dataset, Fleet
from rul.core.settings import Settings

# Each sensor's healthy level, its change at failure, and the standard deviation of its noise.
SENSORS = {
    "vibration": (2.0, 2.5, 0.25),
    "bearing_temperature": (60.0, 14.0, 1.6),
    "flow": (120.0, -16.0, 2.2),
    "pressure": (8.0, -0.9, 0.14),
    "current": (31.0, 2.0, 0.5),
    "ambient": (20.0, 0.0, 3.0),
}
_OBSERVED_FRACTION_RANGE = (0.3, 0.97)  # of a test unit's life


class SimulatedFleet(Settings):
    """The demo data source. `units`, `life`, `spread` and `bend` are the arguments of `simulate_fleet`."""

    config_name = "data/demo"

    units: PositiveInt
    life: PositiveInt
    spread: NonNegativeFloat
    bend: PositiveFloat
    simulation_seed: int

    def load(self) -> Dataset:
        """Return `units` pumps that run to failure, and half as many test pumps whose histories end before it."""
        rng = np.random.default_rng(self.simulation_seed)
        fleet = simulate_fleet(self.units, self.life, rng, self.spread, self.bend)
        test = simulate_fleet(ceil(self.units / 2), self.life, rng, self.spread, self.bend)
        last_ages = np.ceil(test.end_age * rng.uniform(*_OBSERVED_FRACTION_RANGE, len(test)))
        test = test.select_rows(test.age <= last_ages[test.unit_index])
        return Dataset("simulated pumps", fleet, test, simulated=True, table_schema={"unit": "unit", "time": "cycle"})


def simulate_fleet(
    unit_count: int, median_life: float, rng: np.random.Generator, log_life_std: float = 0.25, curvature: float = 3.75
) -> Fleet:
    """Return run-to-failure histories with exponential degradation. Each unit has its own offset for each sensor.

    Args:
        unit_count: The number of units.
        median_life: In cycles. There is one row per cycle.
        rng: The source of all random numbers.
        log_life_std: The standard deviation of the logarithm of the life.
        curvature: The mean exponent of the degradation over a whole life. It varies by 20% between units.
    """
    lengths = np.ceil(median_life * rng.lognormal(0, log_life_std, unit_count)).astype(np.int64)
    unit_index = np.repeat(np.arange(unit_count), lengths)
    age = np.concatenate([np.arange(1.0, length + 1) for length in lengths])
    curvatures = rng.uniform(0.8 * curvature, 1.2 * curvature, unit_count)[unit_index]
    wear = np.expm1(curvatures * age / lengths[unit_index]) / np.expm1(curvatures)
    healthy_level, total_change, noise_std = np.array(list(SENSORS.values())).T
    offsets = rng.normal(size=(unit_count, len(SENSORS)))[unit_index]
    noise = offsets + rng.normal(size=(len(age), len(SENSORS)))
    return Fleet(
        names=np.arange(1, unit_count + 1).astype(str),
        lengths=lengths,
        end_age=lengths.astype(float),
        failed=np.ones(unit_count, bool),
        age=age,
        readings=healthy_level + total_change * wear[:, None] + noise_std * noise,
        columns=tuple(SENSORS),
    )


def example_tables() -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return two tables of daily readings: training histories, of which a fifth are censored, and units in service."""

    def to_table(fleet: Fleet) -> pd.DataFrame:
        keys = {"pump": np.char.add("P", fleet.names)[fleet.unit_index], "hours": 24 * fleet.age.astype(int)}
        return pd.DataFrame(keys | dict(zip(fleet.columns, fleet.readings.round(3).T, strict=True)))

    dataset = SimulatedFleet.from_mapping({"life": 120}).load()
    fleet = dataset.fleet.censor_at(np.where(np.arange(len(dataset.fleet)) % 5, np.inf, 70))
    assert dataset.test
    is_failure_row = fleet.failed[fleet.unit_index] & (fleet.remaining_life == 0)
    return to_table(fleet).assign(failed=is_failure_row), to_table(dataset.test)
