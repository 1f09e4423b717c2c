"""Simulated brake linings, for forecasting examples that run offline."""

import numpy as np
import pandas as pd


def lining_table(units: int = 40, seed: int = 0) -> pd.DataFrame:
    """Simulate pads whose wear accelerates from 12 mm to below 4 mm, over lives of 100 to 400 days.

    Args:
        units: The number of pads. Each is measured on a random half of its days.
        seed: The random seed.

    Returns:
        A table with the columns pad, day and mm.
    """
    rng = np.random.default_rng(seed)
    tables = []
    for unit_index in range(units):
        life = 100 * 4 ** rng.random()
        curvature = rng.uniform(2.5, 3.5)
        days = np.flatnonzero(rng.random(int(1.1 * life)) < 0.5)
        wear = 8 * np.expm1(curvature * days / life) / np.expm1(curvature)
        thickness = (12 - wear + rng.normal(0, 0.03, len(days))).round(2)
        tables.append(pd.DataFrame({"pad": f"P{unit_index + 1}", "day": days, "mm": thickness}))
    return pd.concat(tables, ignore_index=True)
