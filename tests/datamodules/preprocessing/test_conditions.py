"""Detection and removal of operating conditions."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from rul.sources.cmapss import Cmapss


def add_column(dataset, name, values, sensor_readings):
    fleet = dataset.fleet
    fleet = replace(fleet, readings=np.c_[sensor_readings, values], columns=(*fleet.columns, name))
    return replace(dataset, fleet=fleet)


@pytest.mark.parametrize(("subset", "regime_count"), [("FD001", 0), ("FD002", 6), ("FD003", 0), ("FD004", 6)])
def test_cmapss_regimes_are_detected(find_real_data, prepare_data, subset, regime_count):
    find_real_data("cmapss")
    conditions = prepare_data(Cmapss(subset=subset).load(), denoise=False, augment=False).preprocessor.conditions
    assert (len(conditions.regimes) if conditions else 0) == regime_count


@pytest.mark.parametrize(("is_discrete", "named_conditions"), [(True, []), (True, ["load"]), (False, ["load"])])
def test_load_effect_is_removed_from_sensors(pumps, prepare_data, is_discrete, named_conditions):
    readings = pumps.fleet.readings
    rng = np.random.default_rng(0)
    load = rng.choice([1.0, 2, 4], len(readings)) if is_discrete else rng.uniform(1, 4, len(readings))
    dataset = add_column(pumps, "load", load, readings + 20 * load[:, None] ** 2)
    data = prepare_data(replace(dataset, table_schema={"conditions": named_conditions}))
    vibration = data.preprocessor.scale_readings(torch.tensor(dataset.fleet.readings))[:, 0]
    assert np.corrcoef(vibration, readings[:, 0])[0, 1] > 0.99


def test_degradation_stage_is_not_a_condition(pumps, prepare_data):
    dataset = add_column(pumps, "alarm", pumps.fleet.remaining_life < 15, pumps.fleet.readings)
    assert prepare_data(dataset).preprocessor.conditions is None


def test_rare_speed_is_a_condition_and_spikes_are_not(pumps, prepare_data):
    readings = pumps.fleet.readings
    rng = np.random.default_rng(0)
    is_rare = rng.random(len(readings)) < 0.03
    spike_factors = np.where(is_rare, rng.normal(60, 1, len(readings)), 1)
    spiked_fleet = replace(pumps.fleet, readings=readings * spike_factors[:, None])
    assert prepare_data(replace(pumps, fleet=spiked_fleet)).preprocessor.conditions is None
    speed = np.where(is_rare, 900, 1500) + rng.normal(0, 3, len(readings))
    dataset = add_column(pumps, "speed", speed, readings * speed[:, None] / 1500)
    assert len(prepare_data(dataset).preprocessor.conditions.regimes) == 2
