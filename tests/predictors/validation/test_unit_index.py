"""Recognition of training units in other tables."""

from dataclasses import replace

import numpy as np
import pytest

from rul.predictors.validation.unit_index import TrainingUnitIndex
from rul.sources.simulated_fleet import simulate_fleet

FLEET = simulate_fleet(60, 50, np.random.default_rng(0))
TRAINING_FLEET = FLEET.censor_at(np.where(np.arange(60) % 4, np.inf, 20)).select_units(np.arange(40))
EXPORTS = {
    "identical": lambda fleet: fleet,
    "rounded": lambda fleet: replace(fleet, readings=fleet.readings.round(1)),
    "integers": lambda fleet: replace(fleet, readings=fleet.readings.round()),
    "late entry": lambda fleet: fleet.select_rows(fleet.age > 12),
    "entry after censoring": lambda fleet: fleet.select_rows(fleet.age > 22),
    "every other row": lambda fleet: fleet.select_rows(fleet.row_in_unit % 2 == 1),
    "missing values": lambda fleet: replace(
        fleet, readings=np.where(fleet.row_in_unit[:, None] % 3 == 0, np.nan, fleet.readings)
    ),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_units_are_found_in_another_export(export):
    assert TrainingUnitIndex.from_fleet(TRAINING_FLEET).find(EXPORTS[export](FLEET)).tolist() == [
        *range(40),
        *[-1] * 20,
    ]


def test_units_are_matched_by_fingerprint_not_name():
    index = TrainingUnitIndex.from_fleet(FLEET.select_units(np.arange(40)))
    renamed = replace(FLEET, names=np.char.add("pump ", FLEET.names), readings=FLEET.readings.round(1))
    assert index.find(renamed).tolist() == [*range(40), *[-1] * 20]
    assert (index.find(simulate_fleet(60, 50, np.random.default_rng(1))) == -1).all()


def test_constant_records_are_matched_by_name():
    flat = replace(FLEET, readings=np.where(FLEET.unit_index[:, None] == 0, FLEET.readings, 0))
    assert TrainingUnitIndex.from_fleet(flat.select_units(np.arange(40))).find(flat).tolist() == [
        *range(40),
        *[-1] * 20,
    ]
