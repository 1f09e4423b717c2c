"""`rul.trend` on simulated signals."""

import numpy as np
import pandas as pd
import pytest
import torch

import rul as package
from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, UPPER_INDEX
from rul.datamodules.simulated_degradation import MAX_TIME_RATIO, simulate_examples
from rul.nn.first_passage import PRETRAINED_WEIGHTS_PATH, FirstPassageNetwork

LIFE_COLUMNS = ["rul", "lower", "upper"]


def build_trend(**options):
    return package.trend(**{"unit": "unit", "time": "hours", "signal": "wear", "limit": 10} | options)


def simulate_signals(noise=0.1, **units):
    rng = np.random.default_rng(0)
    frames = (
        pd.DataFrame({"unit": name, "hours": np.arange(len(wear)), "wear": wear + rng.normal(0, noise, len(wear))})
        for name, wear in units.items()
    )
    return pd.concat(frames, ignore_index=True)


def predict_by_unit(table, **options):
    return build_trend(**options).predict(table).set_index("unit")


@pytest.fixture
def degrading():
    """Each would reach 10 at 100 hours."""
    fraction = np.arange(71) / 100
    return simulate_signals(
        steady=10 * fraction, accelerating=10 * np.expm1(3 * fraction) / np.expm1(3), young=10 * fraction[:30]
    )


def test_predicts_linear_and_exponential_degradation(degrading):
    ranking = predict_by_unit(degrading)
    assert ranking.rul[["steady", "accelerating"]].tolist() == pytest.approx([30, 30], rel=0.25)
    assert ranking.lower["young"] < 71 < ranking.upper["young"]
    width = ranking.upper / ranking.lower
    assert width["steady"] < min(4, width["young"])


def test_pretrained_weights_are_small_and_calibrated_on_simulator():
    assert PRETRAINED_WEIGHTS_PATH.stat().st_size < 1e6
    features, times = simulate_examples(1000, np.random.default_rng(7))
    with torch.no_grad():
        quantiles = FirstPassageNetwork.load()(features)[:, -1]
    for index, level, tolerance in (LOWER_INDEX, 0.025, 0.01), (MEDIAN_INDEX, 0.5, 0.03), (UPPER_INDEX, 0.975, 0.01):
        is_uncensored = quantiles[:, index] < np.log(MAX_TIME_RATIO / 3)
        assert (times[:, -1] < quantiles[:, index])[is_uncensored].float().mean() == pytest.approx(level, abs=tolerance)


def test_prediction_is_invariant_to_direction_and_scale(degrading):
    transformed = degrading.assign(wear=500 - 3 * degrading.wear, hours=7 * degrading.hours)
    np.testing.assert_allclose(
        build_trend(limit=470).curves(transformed)[LIFE_COLUMNS],
        7 * build_trend().curves(degrading)[LIFE_COLUMNS],
        rtol=1e-3,
    )


def test_prediction_is_independent_of_later_rows(degrading):
    degrading.loc[[0, 20, 45, 46], "wear"] = 40
    degrading.loc[[30, 31, 32], "wear"] = np.nan
    degrading.loc[50:60, "wear"] = 12
    full = build_trend().curves(degrading)
    for now in 1, 2, 20, 31, 46, 50, 52:
        past = build_trend().curves(degrading[degrading.hours <= now])
        np.testing.assert_allclose(past[LIFE_COLUMNS], full[full.time <= now][LIFE_COLUMNS], rtol=1e-3)


@pytest.mark.parametrize("noise", [0.001, 0.05, 0.5])
def test_constant_signal_has_unknown_life_and_finite_lower_bound(noise):
    ranking = predict_by_unit(simulate_signals(noise, flat=np.full(100, 2.0))).iloc[0]
    assert np.isnan([ranking.rul, ranking.upper]).all()
    assert 10 < ranking.lower < 1000
    assert (ranking.warning, ranking.unreliable) == ("wear: no end in sight", 0)


def test_improving_signal_has_capped_lower_bound():
    assert predict_by_unit(simulate_signals(improving=5 - np.arange(101) / 20)).lower["improving"] <= 200


def test_few_readings_are_unreliable():
    ranking = predict_by_unit(simulate_signals(0, none=[np.nan] * 3, one=[1], two=[1, 2], three=[1, 1.5, 2]))
    assert ranking.loc[["none", "one"], [*LIFE_COLUMNS, "failure_chance"]].isna().all(axis=None)
    assert not (ranking.upper < 8 * ranking.lower).any()
    assert ranking.unreliable.all()


def test_threshold_crossing_gives_zero_life_but_spike_does_not():
    rising = np.arange(120) / 10
    ranking = predict_by_unit(simulate_signals(0, past=rising, just=rising[:102], spiked=np.r_[rising[:50], 30]))
    assert (ranking.loc[["past", "just"], LIFE_COLUMNS] == 0).all(axis=None)
    assert ranking.status.to_dict() == {"past": "past_limit", "just": "past_limit", "spiked": "in_service"}
    assert ranking.failure_chance["past"] == 1
    assert ranking.rul["spiked"] > 20
    assert ranking.lower["spiked"] == 0
    assert 1 / 3 <= ranking.failure_chance["spiked"] < 1 / 2
    assert set(ranking.index[ranking.unreliable == 1]) == {"spiked"}


def test_time_since_last_reading_is_subtracted(degrading):
    steady = degrading[degrading.unit == "steady"]
    lives = build_trend().curves(steady.assign(wear=steady.wear.where(steady.hours <= 60))).rul
    assert lives[70] == pytest.approx(lives[60] - 10)


def test_spares_exclude_replacement_units(degrading):
    spares = build_trend().spares(degrading[degrading.unit != "young"], horizon=5, periods=20)
    assert spares.expected[0] < 0.05
    assert spares.expected.sum() == pytest.approx(2, abs=0.05)
    assert spares.of_replacements.isna().all()
    assert spares.spares.iloc[-1] == 2


def test_dates_give_the_same_life_as_numbers(degrading):
    dated = degrading.assign(hours=pd.Timestamp("2024-01-01") + pd.to_timedelta(degrading.hours, "D"))
    ranking = (
        build_trend(time="when").predict(dated.rename(columns={"hours": "when"}), as_of="2024-01-30").set_index("unit")
    )
    assert ranking.rul["young"] == pytest.approx(predict_by_unit(degrading).rul["young"], rel=1e-3)
    assert ranking.rul_date["young"] > pd.Timestamp("2024-02-20")


def test_plotted_median_reaches_threshold_at_predicted_life(degrading):
    median = build_trend().plot(degrading, ["steady"]).axes[0].lines[-1].get_xydata()
    assert median[0] == pytest.approx([70, 7], abs=0.3)
    assert median[-1] == pytest.approx([70 + predict_by_unit(degrading).rul["steady"], 10], rel=1e-3)


def test_cli_predicts_without_a_run(run_rul, degrading, tmp_path, capsys):
    table = pd.concat([degrading, simulate_signals(flat=np.ones(80), one=[1], past=np.arange(15))])
    table.to_csv(tmp_path / "in.csv", index=False)
    arguments = "predict", f"input={tmp_path / 'in.csv'}", "unit=unit", "time=hours", f"output={tmp_path / 'out'}"
    run_rul(*arguments, "signal=wear", "limit=10")
    assert "simulated wear and the unit's own signal" in " ".join(capsys.readouterr().out.split())
    written = pd.read_csv(tmp_path / "out" / "predictions.csv")
    np.testing.assert_allclose(written[LIFE_COLUMNS], predict_by_unit(table)[LIFE_COLUMNS], rtol=1e-4)
    page = (tmp_path / "out" / "report.html").read_text()
    assert all(text in page for text in ("Future paths", "<td>no end in sight", "Unchecked on this fleet"))
    for extra_arguments, message in (
        ((), "needs run="),
        (["signal=wear"], "limit has no default"),
        (["run=a", "limit=1"], "a run"),
    ):
        with pytest.raises(SystemExit, match=message):
            run_rul(*arguments, *extra_arguments)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"signal": "depth"}, "with signal=..."),
        ({"signal": "hours"}, "three columns"),
        ({"signal": "note"}, "has no numbers"),
        ({"limit": "high"}, "limit=high"),
        ({"failed": True}, 'no option "failed"'),
    ],
)
def test_invalid_options_are_rejected(degrading, options, message):
    with pytest.raises(package.InputError, match=message):
        predict_by_unit(degrading.assign(note="fine"), **options)


@pytest.mark.filterwarnings("ignore")
def test_pretraining_is_reproducible(tmp_path, monkeypatch):
    from rul.training.trend import pretrain_network

    monkeypatch.setattr("rul.datamodules.simulated_degradation._SHUFFLED_FLEET_COUNT", 1)
    for name, seed in ("a", 0), ("b", 0), ("c", 1):
        pretrain_network(seed, 12, tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()
