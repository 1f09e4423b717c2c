"""Time `rul.trend` on 10,000 simulated units: python -m benchmarks.trend"""

import time

import numpy as np
import pandas as pd

import rul
from rul.sources.datasets.simulated_degradation import simulate_degradation

if __name__ == "__main__":
    fleet = simulate_degradation(10_000, 1, np.random.default_rng(1)).fleet
    table = pd.DataFrame({"unit": fleet.unit_index, "time": 1000 * fleet.age, "gap": fleet.get_column("gap")})
    model = rul.trend(unit="unit", time="time", signal="gap", limit=0)
    start_time = time.perf_counter()
    ranking = model.predict(table)
    print(f"{len(ranking):,} simulated units, {len(table):,} rows: {time.perf_counter() - start_time:.1f} s")
