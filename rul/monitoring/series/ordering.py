"""Which recordings form one series, and in what order, by the dates or the counter in their names."""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from rul.core.errors import InputError
from rul.monitoring.series.file_dates import MONTH_NAME, DateMatch, NameDateOrder, find_dates
from rul.monitoring.series.file_names import TEXT_KINDS, InputFile, is_calendar_name
from rul.sources.table.parsing.names import get_natural_sort_key, split_words

_SECONDS_PER_DAY = 86_400
_MAX_DAY = 31
_WEEKDAY = re.compile(r"(?<![a-z])(mon|tue|wed|thu|fri|sat|sun)((s|nes|rs|ur)?day)?(?![a-z])")
_YEAR_FIRST_DATE = re.compile(r"(19|20)\d\d\D?\d\d\D?\d\d")


class MultipleSeriesError(InputError):
    """The files belong to several machines or sensors."""


@dataclass(frozen=True)
class SortableFile:
    """A file whose name has a date or a number."""

    file: InputFile
    prefix: tuple[str, ...]  # the words before the date or the counter
    sort_key: tuple[float, ...]  # the date in seconds, or the numbers that vary
    template: str  # the stem without its date and digits
    date: DateMatch | None = None

    @property
    def source(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The prefix and the subdirectories other than periods. Files with one source are of one machine."""
        directories = self.file.directories
        if directories and directories[0].isdecimal() and len(directories[0]) <= 2:  # a month, or a machine's number
            month = np.datetime64(int(self.date.seconds), "s").item().month if self.date else None
            if int(directories[0]) != month:
                return self.prefix, directories
        return self.prefix, tuple(name for name in directories if not is_calendar_name(name))


class OrderedFiles(NamedTuple):
    series: list[SortableFile]  # oldest first
    others: list[SortableFile]


def order_files(files: Sequence[InputFile], date_order: NameDateOrder | None) -> OrderedFiles:
    """Select and sort the series. A file whose name lacks the series' date or counter is in neither list.

    Args:
        files: The candidates, of which at least one has a supported format.
        date_order: The order of day, month and year in the names. "ymd" also sorts other numbers from left to right.

    Raises:
        InputError: If the order would be a guess.
    """
    recordings = [file for file in files if file.kind is not None]
    recordings = [file for file in recordings if not file.is_auxiliary] or recordings
    recordings = [file for file in recordings if re.search(r"\d", file.name)] or recordings
    kind_counts = Counter(file.kind for file in recordings)
    main_kind = max(kind_counts, key=lambda kind: (kind_counts[kind], kind not in TEXT_KINDS))
    recordings = [file for file in recordings if file.kind == main_kind]
    try:
        sortable_files = _parse_dated_names(files, date_order)
    except InputError:  # the ambiguous date may be a note's; such files are then judged by their content
        sortable_files = _parse_dated_names(recordings, date_order)
    if 2 * len({entry.file for entry in sortable_files}.intersection(recordings)) <= len(recordings):
        sortable_files = _parse_numbered_names(files, set(recordings), date_order)

    series = _join_groups(sortable_files, set(recordings))
    templates = {entry.template for entry in series if entry.file.kind == main_kind}
    series = [entry for entry in series if entry.template in templates or entry.file.kind not in (None, *TEXT_KINDS)]
    series.sort(key=lambda entry: (entry.sort_key, get_natural_sort_key(entry.file.stem), entry.file.name))
    _validate_single_series(series, recordings)
    members = set(series)
    return OrderedFiles(series, [entry for entry in sortable_files if entry not in members])


def _parse_dated_names(files: Sequence[InputFile], date_order: NameDateOrder | None) -> list[SortableFile]:
    """Return the files that have a date in their name or, failing that, in their path."""
    dates = find_dates([file.stem for file in files if not _is_dated_by_directory(file)], date_order)
    labels = {
        file: file.stem if file.stem in dates else "/".join([*file.directories, file.stem]).casefold() for file in files
    }
    dates = find_dates(list(labels.values()), date_order) if dates.keys() != set(labels.values()) else dates
    labels = {file: label for file, label in labels.items() if label in dates}
    prefixes = {
        file: _WEEKDAY.sub("", label[: dates[label].start].rpartition("/")[2]) for file, label in labels.items()
    }
    variants = defaultdict(list)
    for prefix in prefixes.values():
        variants[_mask_digits(prefix)].append(prefix)
    # Digits that differ from file to file are a counter. Others, as in pump1 and pump2, name a machine.
    counters = {masked for masked, group in variants.items() if 2 * len(set(group)) > len(group) > 1}
    sortable_files = []
    for file, label in labels.items():
        date = dates[label]
        prefix = _mask_digits(prefixes[file]) if _mask_digits(prefixes[file]) in counters else prefixes[file]
        template = _remove_digits(f"{prefix} {label[date.end :]}")
        sortable_files.append(SortableFile(file, tuple(split_words(prefix)), (date.seconds,), template, date))
    return sortable_files


def _is_dated_by_directory(file: InputFile) -> bool:
    """Return True for a path such as 2024-03-01/10-30-00, where the time of day would pass for a date."""
    has_dated_directory = all(map(is_calendar_name, file.directories)) and _YEAR_FIRST_DATE.search(
        "/".join(file.directories)
    )
    return bool(has_dated_directory) and not _YEAR_FIRST_DATE.search(file.stem)


def _parse_numbered_names(
    files: Sequence[InputFile], recordings: set[InputFile], date_order: NameDateOrder | None
) -> list[SortableFile]:
    """Return the files that have a counter in their name. If no recording has one, return the recordings."""
    if not any(re.search(r"\d", file.stem) for file in recordings):
        first, *others = sorted(file.name for file in recordings)
        if others:
            raise MultipleSeriesError(
                f"File names such as {first} and {others[0]} have neither a date nor a counter, so their order is "
                "unknown. Rename the files as in 2024-03-01 or 001."
            )
        return [SortableFile(file, (), (0,), "") for file in recordings]
    common_words = set.intersection(*(set(split_words(file.stem)) for file in recordings))
    for file in sorted(recordings, key=lambda file: file.name):
        if any(map(MONTH_NAME.fullmatch, set(split_words(file.stem)) - common_words)):
            raise InputError(
                f"File names such as {file.name} have a month but no complete date, so their order is unknown. "
                "Rename the files as in 2024-03-01."
            )
    groups = defaultdict(list)
    for file in files:
        if re.search(r"\d", file.stem):
            groups[file.directories, re.split(r"\d", file.stem)[0]].append(file)
    sortable_files = []
    for group in groups.values():
        fields = _find_counter_fields([file for file in group if file in recordings], date_order)
        for file in group:
            matches = list(re.finditer(r"\d+", file.stem))
            counters = [matches[index] for index in fields if index < len(matches)] or matches[-1:]
            prefix = tuple(split_words(file.stem[: counters[0].start()]))
            sort_key = tuple(int(counter[0]) for counter in counters)
            sortable_files.append(SortableFile(file, prefix, sort_key, _remove_digits(file.stem)))
    return sortable_files


def _find_counter_fields(files: Sequence[InputFile], date_order: NameDateOrder | None) -> list[int]:
    """Return the indices of the numbers that vary between the names, provided that they determine one order."""
    rows = sorted((re.findall(r"\d+", file.stem) for file in files), key=lambda row: list(map(int, row)))
    columns = list(zip(*rows, strict=False))
    indices = [index for index, column in enumerate(columns) if len(set(column)) > 1]
    if len(indices) < 2 or date_order == "ymd":
        return indices
    leading = columns[indices[0]]
    if len(set(leading)) == len(leading) and len(leading[-1]) > 2:  # too long for a day, a month or an hour
        return indices[:1]
    is_year_first = all(re.fullmatch(r"(19|20)\d\d", number) for number in columns[max(indices[0] - 1, 0)])
    is_year_first |= all(re.fullmatch(r"(19|20)\d\d", number) for number in leading)
    numbers = np.array([columns[index] for index in indices], float)
    if is_year_first or ((np.diff(numbers) > 0).all() and numbers.max() > _MAX_DAY):
        return indices
    raise InputError(
        f"File names such as {files[0].name} and {files[-1].name} differ in several numbers that are not a date, so "
        "their order is unknown. Rename the files as in 2024-03-01 or 001, or give date_order=ymd to sort by the "
        "numbers from left to right."
    )


def _join_groups(sortable_files: Sequence[SortableFile], recordings: set[InputFile]) -> list[SortableFile]:
    """Return the largest group of one directory and prefix, and the groups that continue it."""
    files_by_group = defaultdict(list)
    for entry in sortable_files:
        files_by_group[entry.file.directories, entry.prefix].append(entry)
    groups = [sorted(group, key=lambda entry: entry.sort_key) for group in files_by_group.values()]
    series = max(groups, key=lambda group: sum(entry.file in recordings for entry in group))
    reference = series[0]
    for group in sorted(groups, key=lambda group: abs(group[0].sort_key[0] - reference.sort_key[0])):
        prefix_words = set(group[0].prefix)
        is_related = prefix_words <= set(reference.prefix) or prefix_words >= set(reference.prefix)
        if is_related and group[0].file.is_auxiliary == reference.file.is_auxiliary:
            index = bisect_left(series, group[0].sort_key, key=lambda entry: entry.sort_key)
            if _is_continuation(group, series, index):
                series = [*series[:index], *group, *series[index:]]
    return series


def _is_continuation(group: Sequence[SortableFile], series: Sequence[SortableFile], index: int) -> bool:
    """Return True if `group` fits into `series` before `index`. Counters must be consecutive, as they may restart."""
    if index < len(series) and series[index].sort_key <= group[-1].sort_key:
        return False
    if group[0].date:
        return True
    if index:
        return group[0].sort_key == (series[index - 1].sort_key[0] + 1,)
    return series[0].sort_key == (group[-1].sort_key[0] + 1,)


def _validate_single_series(series: Sequence[SortableFile], recordings: Sequence[InputFile]) -> None:
    """Raise MultipleSeriesError unless `series` has most of the `recordings`, and one file for each time."""
    advice = "Give each sensor's or machine's files a directory."
    members = {entry.file for entry in series}
    outsiders = [file for file in recordings if file not in members]
    if 2 * len(outsiders) >= len(recordings):
        raise MultipleSeriesError(f"{series[0].file.name} and {outsiders[0].name} are not of one series. {advice}")
    files_by_key = defaultdict(list)
    for entry in series:
        files_by_key[entry.sort_key].append(entry)
    ties = [tie for tie in files_by_key.values() if len(tie) > 1 and not _is_counter_within_day(tie)]
    if len(ties) > max(len(files_by_key) / 2, 1):
        first, second = (entry.file.name for entry in ties[0][:2])
        raise MultipleSeriesError(f"{first} and {second} have the same time or number. {advice}")


def _is_counter_within_day(tie: Sequence[SortableFile]) -> bool:
    date = tie[0].date
    is_channel = bool({"ch", "chan", "channel", "sensor"}.intersection(tie[0].template.split()))
    return (
        bool(date and not date.seconds % _SECONDS_PER_DAY)
        and len({entry.template for entry in tie}) == 1
        and not is_channel
    )


def _mask_digits(text: str) -> str:
    return re.sub(r"\d+", "#", text)


def _remove_digits(text: str) -> str:
    return " ".join(split_words(_mask_digits(text)))
