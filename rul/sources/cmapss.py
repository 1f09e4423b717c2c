"""NASA's simulated turbofans, FD001 to FD004 (Saxena and Goebel, 2008)."""

from pathlib import Path, PurePosixPath
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field

from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.settings import Settings
from rul.sources.datasets import cmapss_text
from rul.sources.datasets.download import Download

DOWNLOAD = Download(
    directory_name="cmapss",
    file_name="CMAPSS.zip",
    url="https://phm-datasets.s3.amazonaws.com/NASA/6.+Turbofan+Engine+Degradation+Simulation+Data+Set.zip",
    sha256="c9c5dec12a945a82e8bb4446589d7fb3cc057b5e5d81fa1a12e25ee9912ad3b2",
    get_destination=lambda path: PurePosixPath(path.name) if "_FD00" in path.name else None,
)


Subset = Literal["FD001", "FD002", "FD003", "FD004"]


class Cmapss(Settings):
    """The C-MAPSS data source. `subset` is one subset, or a list of subsets to pool."""

    config_name = "data/fd001"

    subset: Subset | Annotated[list[Subset], Field(min_length=1)]

    def load(self) -> Dataset:
        """Return the training and test engines, and download them if they are missing.

        The names of pooled engines begin with their subset, as in FD003/7.

        Raises:
            InputError: The download fails, or a file is damaged.
        """
        subsets = [self.subset] if isinstance(self.subset, str) else sorted(set(self.subset))
        training_fleets = []
        test_fleets = []
        for subset in subsets:
            prefix = f"{subset}/" if len(subsets) > 1 else ""
            training_fleets.append(_read_fleet(DOWNLOAD.fetch(f"train_{subset}.txt"), None, prefix))
            test_path = DOWNLOAD.fetch(f"test_{subset}.txt")
            test_fleets.append(_read_fleet(test_path, DOWNLOAD.fetch(f"RUL_{subset}.txt"), prefix))
        return Dataset(
            "+".join(subsets),
            Fleet.concatenate(training_fleets),
            Fleet.concatenate(test_fleets),
            table_schema={"unit": "unit", "time": "cycle"},
        )


def _read_fleet(path: Path, rul_path: Path | None, name_prefix: str) -> Fleet:
    """Read engines that fail at their last row, or as many cycles after it as `rul_path` states."""
    rows = pd.DataFrame(cmapss_text.read_values(path), columns=list(cmapss_text.COLUMNS))
    rows = rows.astype({"unit": np.int64, "cycle": np.int64}).sort_values(["unit", "cycle"])
    cycles = rows.groupby("unit").cycle.agg(["size", "max"])
    engine_count = len(cycles)
    remaining_lives = _read_remaining_lives(rul_path, path, engine_count) if rul_path else 0
    columns = cmapss_text.COLUMNS[2:]
    return Fleet(
        names=np.char.add(name_prefix, cycles.index.to_numpy(str)),
        lengths=cycles["size"].to_numpy(),
        end_age=cycles["max"].to_numpy(float) + remaining_lives,
        failed=np.ones(engine_count, bool),
        age=rows.cycle.to_numpy(float),
        readings=rows[list(columns)].to_numpy(),
        columns=columns,
    )


def _read_remaining_lives(path: Path, history_path: Path, engine_count: int) -> np.ndarray:
    lives = cmapss_text.read_values(path, column_count=1)[:, 0]
    if (lives < 0).any():
        raise InputError(f"{path} is damaged: it has a negative remaining life.")
    if len(lives) != engine_count:
        raise InputError(
            f"{path} has {len(lives)} lives, but {history_path} has {engine_count} engines. One of them is damaged."
        )
    return lives
