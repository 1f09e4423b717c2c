"""The tables and figures of a life data analysis. All data is simulated."""

import numpy as np
import pandas as pd
import pytest

import rul
from rul.reports.life_data.tables import build_life_data_tables


def fit_lifetimes(lifetimes, end_ages, columns=None, **options):
    table = pd.DataFrame({"hours": np.minimum(lifetimes, end_ages), "failed": lifetimes <= end_ages, **(columns or {})})
    return rul.fit(table.reset_index(names="unit"), unit="unit", time="hours", failed="failed", **options)


@pytest.mark.parametrize("family", ["Weibull", "Lognormal"])
def test_probability_plot_puts_truncated_sample_on_straight_line(family):
    rng = np.random.default_rng(0)
    lifetimes = 100 * (rng.weibull(2, 3000) if family == "Weibull" else rng.lognormal(size=3000))
    entry_ages = rng.uniform(30, 60, 3000)
    is_observed = lifetimes > entry_ages
    options = {"entry": "entry", "model": "life_distribution", "family": family.lower()}
    model = fit_lifetimes(lifetimes[is_observed], 200, {"entry": entry_ages[is_observed]}, **options)
    [axes] = model.plot_probability().axes
    assert axes.get_title("left") == f"{family} probability plot"
    (line_ages, line_values), (ages, values) = (line.get_data() for line in axes.lines)
    straight_line = np.polynomial.Polynomial.fit(np.log(line_ages), line_values, 1)
    np.testing.assert_allclose(straight_line(np.log(line_ages)), line_values, atol=1e-6)
    assert np.abs(straight_line(np.log(ages)) - values).mean() < 0.1


def test_probability_plot_has_line_for_each_stress_level_and_use_condition():
    volts = np.repeat([10, 20], 20)
    lifetimes = 1e5 / volts**2 * np.random.default_rng(1).weibull(2, 40)
    model = fit_lifetimes(lifetimes, 2000, {"volts": volts}, stress={"volts": "power"})
    _, labels = model.plot_probability(use={"volts": 3}).axes[0].get_legend_handles_labels()
    assert labels == ["volts=3 (use)", "volts=10", "volts=20"]


def test_table_marks_lives_beyond_observed_ages():
    model = fit_lifetimes(1000 * np.random.default_rng(2).weibull(2, 300), 500)
    [table] = build_life_data_tables(model.model.life_data)
    entries = table.set_index("")["Weibull (selected)"]
    assert not entries["B10, hours"].endswith("*")
    assert entries["mean life, hours"].endswith("*")
