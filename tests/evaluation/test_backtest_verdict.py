import pytest

from rul.core.verdict import DO_NOT_USE, NO_BETTER_THAN_AGE, UNCHECKED, USE, Verdict
from rul.evaluation.backtest_verdict import decide_backtest_verdict

COVERED = [10, 12, 9, 11]


@pytest.mark.parametrize(
    ("observed_counts", "skill", "final_name", "tested_name", "expected_name"),
    [
        (COVERED, (0.2, 0.1, 0.3), USE, USE, USE),
        (COVERED, (0.1, -0.1, 0.3), USE, USE, USE),
        (COVERED, (-0.05, -0.2, 0.1), USE, USE, NO_BETTER_THAN_AGE),
        (COVERED, (-0.2, -0.3, -0.1), USE, USE, DO_NOT_USE),
        (COVERED, (-0.2, -0.3, -0.1), USE, NO_BETTER_THAN_AGE, USE),
        (COVERED, (0.2, 0.1, 0.3), NO_BETTER_THAN_AGE, USE, NO_BETTER_THAN_AGE),
        (COVERED, (0.2, 0.1, 0.3), DO_NOT_USE, USE, DO_NOT_USE),
        ([10, 25, 9, 11], (0.2, 0.1, 0.3), USE, USE, USE),
        ([5, 6, 4, 7], (0.2, 0.1, 0.3), USE, USE, USE),
        ([1, 25, 2, 11], (0.2, 0.1, 0.3), USE, USE, DO_NOT_USE),
        ([10, 12, 9, 90], (0.2, 0.1, 0.3), USE, USE, DO_NOT_USE),
    ],
)
def test_backtest_decides_on_skill_and_counts(observed_counts, skill, final_name, tested_name, expected_name):
    backtest = {
        "period": 7,
        "periods": [{"expected": 10, "lower": 4, "upper": 17, "observed": count} for count in observed_counts],
        "total": {"expected": 40, "lower": 27, "upper": 54, "observed": sum(observed_counts)},
        "skill": dict(zip(("value", "lower", "upper"), skill, strict=True)),
    }
    verdict = decide_backtest_verdict(backtest, Verdict(final_name, ""), Verdict(tested_name, ""), "days")
    assert verdict.name == expected_name
    assert "In a rolling-origin backtest of 4 periods of 7 days" in verdict.reason


@pytest.mark.parametrize(("count", "expected_name"), [(0, UNCHECKED), (7, UNCHECKED), (25, USE), (60, UNCHECKED)])
def test_wide_intervals_do_not_confirm_distant_counts(count, expected_name):
    backtest = {
        "period": 7,
        "periods": [{"expected": 20, "lower": 0, "upper": 90, "observed": count}] * 2,
        "total": {"expected": 40, "lower": 0, "upper": 150, "observed": 2 * count},
        "skill": {"value": 0.2, "lower": 0.1, "upper": 0.3},
    }
    assert decide_backtest_verdict(backtest, Verdict(USE, ""), Verdict(USE, ""), "days").name == expected_name
