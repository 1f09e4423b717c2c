"""Write simulated pumps of about 200 rows each as CSV: python -m benchmarks.simulated_table UNITS FILE"""

import sys

import numpy as np
import pyarrow as pa
from pyarrow import csv

from rul.sources.simulated_fleet import simulate_fleet


def write_table(unit_count: int, path: str) -> None:
    fleet = simulate_fleet(unit_count, 194, np.random.default_rng(0))
    readings = dict(zip(fleet.columns, fleet.readings.round(3).T, strict=True))
    csv.write_csv(pa.table({"unit": fleet.unit_index + 1, "cycle": fleet.age} | readings), path)


if __name__ == "__main__":
    write_table(int(sys.argv[1]), sys.argv[2])
