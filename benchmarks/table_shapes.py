"""Write simulated pumps in extreme table shapes to the working directory: python -m benchmarks.table_shapes"""

from pathlib import Path

import numpy as np
import pandas as pd

from rul.sources.simulated_fleet import simulate_fleet

RNG = np.random.default_rng(1)


def simulate_table(unit_count: int, median_life: int, first_unit: int = 1) -> pd.DataFrame:
    fleet = simulate_fleet(unit_count, median_life, RNG)
    table = pd.DataFrame(fleet.readings.round(3), columns=fleet.columns)
    return table.assign(unit=fleet.unit_index + first_unit, cycle=fleet.age)


def main() -> None:
    narrow = simulate_table(15, 194)
    wide = narrow.join(pd.DataFrame(RNG.normal(size=(len(narrow), 500)).round(3)).add_prefix("tag "))
    longest = simulate_table(1, 80_000, first_unit=16).tail(50_000)
    tables = {
        "narrow": narrow,
        "wide": wide,
        "few": wide.query("unit <= 3"),
        "long": pd.concat([narrow, longest.assign(cycle=np.arange(len(longest)) + 1)]),
        "short": simulate_table(20_000, 20),
    }
    for name, table in tables.items():
        table.to_csv(f"{name}.csv", index=False)
    Path("files").mkdir(exist_ok=True)
    for unit, rows in simulate_table(2000, 194).groupby("unit"):
        rows.to_csv(f"files/{unit}.csv", index=False)


if __name__ == "__main__":
    main()
