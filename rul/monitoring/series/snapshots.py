"""The series of snapshots in a directory, the files outside it, and directories of machines."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rul.core.errors import InputError
from rul.monitoring.series.file_dates import NameDateOrder
from rul.monitoring.series.file_names import InputFile, is_calendar_name, is_hidden, is_output_directory, iter_files
from rul.monitoring.series.ordering import MultipleSeriesError, OrderedFiles, SortableFile, order_files
from rul.sources.recordings.reader import FORMAT_NAMES

_MAX_LOOSE_FILE_COUNT = 2  # beside the machines' directories


@dataclass(frozen=True)
class Snapshot:
    number: int  # from 1
    path: Path
    name: str  # the path relative to the input directory
    time: float  # seconds since the first; NaN if unknown
    date: float | None  # seconds since 1970, if its name has one
    is_renamed: bool  # whether its prefix or its subdirectory, other than a period's, differs from the previous one's


@dataclass(frozen=True)
class ExcludedFile:
    """A file that is no snapshot, and what its name implies."""

    file: InputFile
    original: str | None = None  # the file that has the same name but for the suffix or a marker of a copy
    snapshot: int | None = None  # the first snapshot at or after its date, if that lies within the series
    is_newer: bool = False  # whether its date or counter is past the last snapshot's


def list_snapshots(
    directory: Path, interval: float | None, date_order: NameDateOrder | None = None
) -> tuple[list[Snapshot], list[ExcludedFile]]:
    """Return the series under a directory, oldest first, and all other files.

    Times come from the names. Modification times are not used, because they change in a copy.

    Args:
        directory: One machine's recordings, which may be in subdirectories.
        interval: The seconds between recordings whose names have no time.
        date_order: The order of day, month and year, for names that do not determine it.

    Raises:
        InputError: If there is no recording, or the order would be a guess.
    """
    if not directory.is_dir():
        raise InputError(
            f"{directory} is not a directory." if directory.exists() else f"There is no directory {directory}."
        )
    files = list(iter_files(directory))
    originals = _find_originals([file for file in files if not file.is_ignored])
    candidates = [file for file in files if not file.is_ignored and file not in originals]
    ordered = OrderedFiles([], [])
    if any(file.kind is not None for file in candidates):
        ordered = order_files(candidates, date_order)
    if all(entry.source[1] for entry in ordered.series):  # also if the series is empty
        subdirectories = _list_subdirectories(directory)
        hint = f" Choose one of its subdirectories, such as {subdirectories[0]}." if subdirectories else ""
        raise MultipleSeriesError(f"{directory} holds no recordings ({FORMAT_NAMES}).{hint}")
    return _build_snapshots(ordered.series, interval), _describe_excluded_files(files, ordered, originals)


def list_machines(directory: Path, date_order: NameDateOrder | None = None) -> list[Path]:
    """Return the subdirectories of a directory of machines, or an empty list if `directory` holds one series.

    Args:
        directory: The input directory.
        date_order: The order of day, month and year, for names that do not determine it.
    """
    subdirectories = _list_subdirectories(directory)
    if not subdirectories:
        return []
    recordings = [file for file in iter_files(directory) if file.kind is not None and not file.is_ignored]
    counts = Counter(file.directories[0] for file in recordings if file.directories)
    loose_count = sum(not file.directories and not _is_note(file) for file in recordings)
    if loose_count > _MAX_LOOSE_FILE_COUNT or loose_count >= max(counts.values(), default=0):
        return []
    are_periods = all(map(is_calendar_name, counts))
    if not are_periods and not loose_count:
        return subdirectories
    try:
        snapshots, _ = list_snapshots(directory, None, date_order)
    except InputError as error:
        if are_periods and not isinstance(error, MultipleSeriesError):
            raise
        return subdirectories
    return [] if counts.keys() <= {snapshot.name.split("/")[0] for snapshot in snapshots} else subdirectories


def _is_note(file: InputFile) -> bool:
    return file.is_plain_text and (file.is_auxiliary or not any(map(str.isdigit, file.stem)))


def _list_subdirectories(directory: Path) -> list[Path]:
    return sorted(
        path for path in directory.glob("*") if path.is_dir() and not is_hidden(path) and not is_output_directory(path)
    )


def _find_originals(files: Sequence[InputFile]) -> dict[InputFile, InputFile]:
    """Map each file that repeats another's name, as 7.txt and "7 (1).wav" repeat 7.wav, to that file."""
    kind_counts = Counter(file.kind for file in files)
    stems = {(file.directories, file.stem) for file in files}
    files_by_stem: dict[tuple[tuple[str, ...], str], InputFile] = {}
    originals = {}
    for file in sorted(
        files, key=lambda file: (file.kind is None, len(file.stem), file.kind in (".txt", ""), -kind_counts[file.kind])
    ):
        key = (file.directories, file.original_stem)
        if key in stems and (original := files_by_stem.setdefault(key, file)) != file:
            originals[file] = original
    return originals


def _build_snapshots(series: Sequence[SortableFile], interval: float | None) -> list[Snapshot]:
    dates = [entry.date.seconds for entry in series if entry.date and entry.date.is_certain]
    is_dated = len(dates) == len(series) < 2 * len(set(dates))
    return [
        Snapshot(
            number=index + 1,
            path=entry.file.path,
            name=entry.file.name,
            time=dates[index] - dates[0] if is_dated else index * (interval or math.nan),
            date=dates[index] if is_dated else None,
            is_renamed=index > 0 and entry.source != series[index - 1].source,
        )
        for index, entry in enumerate(series)
    ]


def _describe_excluded_files(
    files: Sequence[InputFile], ordered: OrderedFiles, originals: dict[InputFile, InputFile]
) -> list[ExcludedFile]:
    sort_keys = [entry.sort_key for entry in ordered.series]
    members = {entry.file for entry in ordered.series}
    sortable_files = {entry.file: entry for entry in (*ordered.series, *ordered.others)}
    excluded_files = []
    for file in files:
        if file in members:
            continue
        original = originals.get(file)
        sortable = sortable_files.get(original or file)
        snapshot = None
        if sortable and sortable.date and sort_keys[0] <= sortable.sort_key <= sort_keys[-1]:
            snapshot = bisect_left(sort_keys, sortable.sort_key) + 1
        is_newer = sortable is not None and sortable.sort_key > sort_keys[-1]
        excluded_files.append(ExcludedFile(file, original.name if original else None, snapshot, is_newer))
    return excluded_files
