"""Data sources of bearings. Each measures raw recordings as `rul monitor` does, through the same cache."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, PositiveInt

from rul.core.errors import InputError
from rul.core.fleet import Dataset, Fleet
from rul.core.io.text import TextFile
from rul.core.settings import Settings
from rul.monitoring.fleet import build_bearing_dataset, build_bearing_fleet
from rul.monitoring.health_file import read_health_table
from rul.sources.datasets import femto, ims, simulated_bearing
from rul.sources.datasets.download import get_data_directory
from rul.sources.rig import Rig
from rul.sources.table.options import NameList
from rul.sources.table.parsing.names import get_natural_sort_key

HEALTH_FILE_NAME = "health.csv"
_HEAD_LENGTH = 2000  # characters that identify a health table
# The published length of each test bearing's series, and its remaining life at the end, as the organizers state.
PHM_2012_TEST_SET = pd.DataFrame(
    {
        "snapshot_count": (1802, 1139, 2302, 2302, 1502, 1202, 612, 2002, 572, 172, 352),
        "remaining_seconds": (5730, 339, 1610, 1460, 7570, 7530, 1390, 3090, 1290, 580, 820),
    },
    index=list(femto.TEST_BEARINGS),
)


class BearingSource(Settings):
    """The options that all sources of bearings share."""

    channel: PositiveInt | None = None  # unless set, the channels of each bearing are combined


class Ims(BearingSource):
    """One run-to-failure test of the IMS bearing data."""

    ims_test: Literal[1, 2, 3]

    def load(self) -> Dataset:
        name = f"IMS test {self.ims_test}"
        failed_channels = ims.FAILED_CHANNELS[self.ims_test]
        table = _measure_directory(ims.fetch_directory(self.ims_test), Rig.from_name("ims"))
        failed = table[table.channel.isin(failed_channels) & (table.channel == (self.channel or table.channel))]
        return build_bearing_dataset(name, {name: table}, set(failed.bearing), self.channel)


class Femto(BearingSource):
    """The learning set of the FEMTO (PRONOSTIA) data, with any test bearings that the data directory has."""

    def load(self) -> Dataset:
        rig = Rig.from_name("femto")
        tables = {name: _measure_directory(femto.fetch_directory(name), rig) for name in femto.LEARNING_BEARINGS}
        dataset = build_bearing_dataset("FEMTO", tables, True, self.channel)
        test = self._load_test_set(rig)
        if not test:
            return dataset
        note = f"Test bearings of the PHM 2012 challenge, truncated as published: {len(test)}."
        return replace(dataset, test=test, notes=[*dataset.notes, note])

    def _load_test_set(self, rig: Rig) -> Fleet | None:
        """Return the test bearings that the data directory has, truncated as in the challenge."""
        tables = {}
        for name, snapshot_count in zip(PHM_2012_TEST_SET.index, PHM_2012_TEST_SET.snapshot_count, strict=True):
            directories = [get_data_directory() / "femto" / subset / name for subset in ("Test_set", "Full_Test_Set")]
            if directory := next(filter(Path.is_dir, directories), None):
                table = _measure_directory(directory, rig)
                tables[name] = table[table.snapshot <= snapshot_count]
        if not tables:
            return None
        fleet = build_bearing_fleet(tables, self.channel)
        snapshot_counts, remaining_seconds = PHM_2012_TEST_SET.loc[list(tables)].to_numpy().T
        end_age = (snapshot_counts - 1.0) * rig.interval + remaining_seconds
        return replace(fleet, names=fleet.machines, end_age=end_age, failed=np.ones(len(fleet), bool))


class SimulatedBearings(BearingSource):
    """Simulated machines, each with one bearing that runs to failure."""

    machines: Annotated[int, Field(ge=1, le=100)]

    def load(self) -> Dataset:
        rig = Rig.from_name("demo")
        directories = map(simulated_bearing.get_cached_directory, range(self.machines))
        tables = {directory.name: _measure_directory(directory, rig) for directory in directories}
        dataset = build_bearing_dataset("simulated bearings", tables, self.channel == 1, self.channel)
        return replace(dataset, simulated=True)


class OwnBearings(BearingSource):
    """The user's data. `path` is one machine, as a directory of recordings or a health.csv, or a directory of them."""

    path: str | None = None
    rig: str | dict[str, Any] | None = None  # a built-in rig's name, a YAML file, or the values themselves
    date_order: Literal["dmy", "mdy", "ymd"] | None = None  # of the dates in the recordings' names
    failed: bool | NameList = False  # true if every bearing ran to failure, or the names of those that did

    def load(self) -> Dataset:
        if self.path is None:
            raise InputError("Set data.path to a directory of recordings, a health.csv, or a directory of either.")
        path = Path(self.path).expanduser().resolve()
        if not path.exists():
            raise InputError(f"There is no file or directory {self.path}.")
        machines = _find_machine_sources(path)
        names = [source.parent.name if source.name == HEALTH_FILE_NAME else source.stem for source in machines]
        if len(set(names)) < len(names):
            names = [str(source.relative_to(path)) for source in machines]
        tables = {}
        notes = []
        for name, source in zip(names, machines, strict=True):
            tables[name], source_notes = self._read_source(source)
            notes += [f"{name}: {note}" for note in source_notes]
        dataset = build_bearing_dataset(names[0] if len(names) == 1 else path.name, tables, self.failed, self.channel)
        return replace(dataset, notes=[*dataset.notes, *notes], simulated=any(map(_is_simulated, machines)))

    def _read_source(self, source: Path) -> tuple[pd.DataFrame, list[str]]:
        """Return a machine's health table, and notes on the data that it lacks."""
        if not source.is_dir():
            return read_health_table(source), []
        from rul.monitoring.health import assess  # slow to import, and every `rul train` reads the options above
        from rul.monitoring.series.open_issues import describe_issue

        health = assess(source, self._load_rig(source), date_order=self.date_order)
        critical_issues = {issue.code: issue for issue in health.issues if issue.is_critical}
        notes = [describe_issue(issue) for issue in critical_issues.values()]
        if file_count := health.exclusions["file"].nunique():
            notes.append(f"Files that were left out, in whole or in part: {file_count:,}. `rul monitor` lists them.")
        return health.table, notes

    def _load_rig(self, directory: Path) -> Rig:
        if not isinstance(self.rig, str):
            return Rig.from_options(self.rig or {}, directory)
        if Path(self.rig).suffix:
            return Rig.from_options({"file": self.rig}, directory)
        try:
            return Rig.from_name(self.rig)
        except FileNotFoundError:
            raise InputError(f'There is no rig "{self.rig}". Give data.rig=... a YAML file.') from None


def _measure_directory(directory: Path, rig: Rig) -> pd.DataFrame:
    from rul.monitoring.health import assess  # slow to import, and every `rul train` reads the options above

    return assess(directory, rig).table


def _find_machine_sources(path: Path) -> list[Path]:
    """Return each machine's health table or, if it has none, its directory of recordings."""
    if path.is_file():
        return [path]
    if (path / HEALTH_FILE_NAME).is_file():
        return [path / HEALTH_FILE_NAME]
    entries = sorted(path.glob("[!.]*"), key=lambda entry: get_natural_sort_key(entry.name))
    directories = [entry for entry in entries if entry.is_dir()]
    files = [entry for entry in entries if entry.suffix.lower() == ".csv"]
    tables = files if files and "health" in _read_head(files[0]).lower() else []
    if not tables and len(entries) - len(directories) > max(len(directories), 2):
        return [path]
    if not tables and _is_split_by_period(path, directories):
        return [path]
    return [*tables, *(machine for directory in directories for machine in _find_machine_sources(directory))] or [path]


def _is_split_by_period(directory: Path, subdirectories: list[Path]) -> bool:
    """Return True if the subdirectories are the years or months of one machine's recordings."""
    from rul.monitoring.series.file_names import is_calendar_name  # slow to import, as above
    from rul.monitoring.series.snapshots import list_machines

    are_periods = all(is_calendar_name(path.name) and not (path / HEALTH_FILE_NAME).exists() for path in subdirectories)
    return bool(subdirectories) and are_periods and not list_machines(directory)


def _read_head(path: Path) -> str:
    return TextFile(path, errors="replace").head[:_HEAD_LENGTH]


def _is_simulated(source: Path) -> bool:
    return simulated_bearing.is_simulated(source) or (source.is_file() and "simulated_0" in _read_head(source))
