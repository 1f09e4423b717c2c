"""Threads that share one loaded model get the result of a single thread. All data is simulated."""

import pickle
import runpy
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import rul
from rul.predictors.serialization import model_file

DIRECTORY = Path(__file__).parent
THREAD_COUNT = 4
predict_stored_table = runpy.run_path(str(DIRECTORY / "test_stored.py"))["predict_stored_table"]


@pytest.fixture(autouse=True)
def frequent_thread_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-4)
    yield
    sys.setswitchinterval(interval)


def assert_concurrent_results_equal(predict, call_count=THREAD_COUNT):
    """The threads run first, so that they also race to fill the caches."""
    with ThreadPoolExecutor(THREAD_COUNT) as pool:
        futures = [pool.submit(predict) for _ in range(call_count)]
    expected = predict()
    for future in futures:
        pd.testing.assert_frame_equal(future.result(), expected, check_exact=True)


@pytest.mark.parametrize("name", ["auto", "history_rnn", "bigru_ivbi", "hinn", "signal_hinn", "signal_auto"])
def test_concurrent_predictions_are_identical(name):
    model = model_file.load_model(DIRECTORY / "format2" / name)
    assert_concurrent_results_equal(lambda: predict_stored_table(model))


def test_concurrent_tree_predictions_with_a_tree_count_for_each_time_bin():
    model = model_file.load_model(DIRECTORY / "format2" / "trees")
    booster = model.stack.booster
    tree_counts = [1 + 7 * time_bin % 20 for time_bin in range(len(booster.tree_counts))]
    model.metadata.stack = replace(model.stack, booster=replace(booster, tree_counts=tree_counts))
    assert_concurrent_results_equal(lambda: predict_stored_table(model), call_count=12)
    assert pickle.loads(pickle.dumps(model.stack.booster)).tree_counts == tree_counts


def test_concurrent_trend_predictions_are_identical():
    trend = rul.trend(unit="pad", time="day", signal="mm", limit=4)
    table = pd.read_csv(DIRECTORY / "linings.csv")
    assert_concurrent_results_equal(lambda: trend.predict(table))
