"""CSV and JSON result files."""

import json

import numpy as np
import pandas as pd

from rul.core.io.results import read_csv, write_csv, write_json


def test_csv_escapes_formulas_and_round_trips(tmp_path):
    names = ["=1+1", "-7", "@pump", "P1"]
    write_csv(pd.DataFrame({"unit": names}), tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text().split() == ["unit", "'=1+1", "-7", "'@pump", "P1"]
    assert read_csv(tmp_path / "a.csv")["unit"].tolist() == names


def test_json_has_null_for_non_finite_values(tmp_path):
    write_json({"values": np.array([1, np.nan, np.inf])}, tmp_path / "a.json")
    assert json.loads((tmp_path / "a.json").read_text()) == {"values": [1, None, None]}
