"""The part, or the cause of failure, that each entry of a log names."""

import re
from collections.abc import Sequence

from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.events.log_table import LogTable
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.names import get_natural_sort_key, normalize_category, normalize_column_name

_PART_COLUMN_PATTERN = r"(part|comp|component)(name|type)?"


def find_part_column(logs: Sequence[LogTable]) -> str | None:
    """Return a column named like "part" in the logs of failures or changes. In an event log it may be a remark."""
    names = (name for log in logs if log.option != "events" for name in log.other_columns)
    return next((name for name in names if re.fullmatch(_PART_COLUMN_PATTERN, normalize_column_name(name))), None)


def read_parts(
    logs: Sequence[LogTable], column: str, option: str, training_parts: Sequence[str] = ()
) -> tuple[list[str], list[list[str]]]:
    """Read the part or cause of each entry, with one spelling for each.

    Args:
        logs: The logs. In one that lacks `column`, a column with the same values is used.
        column: The column of parts or causes.
        option: "part" or "cause", for messages.
        training_parts: For units in service, the parts that the model was trained on.

    Returns:
        The distinct parts, and for each log the part of each entry, which is empty for the whole machine.

    Raises:
        InputError: In training, if no log has `column`, or it has more than `limits.MAX_LEVEL_COUNT` values.
    """
    reader = logs[0].table.reader
    explicit_labels = {
        index: _read_entry_labels(log, log.table.reader.find_column(column))
        for index, log in enumerate(logs)
        if log.table.reader.has_column(column)
    }
    if not training_parts and not explicit_labels:
        raise InputError(
            f'No log has the column "{column}" that {reader.option_prefix}{option} names. {reader.column_summary}'
        )
    levels = {normalize_category(label) for labels in (training_parts, *explicit_labels.values()) for label in labels}
    labels_by_log = [
        explicit_labels[index] if index in explicit_labels else _infer_entry_labels(log, levels - {""})
        for index, log in enumerate(logs)
    ]
    distinct_labels = sorted({label for labels in labels_by_log for label in labels})
    part_by_level = {normalize_category(label): label for label in [*distinct_labels, *training_parts]}
    parts = sorted(set(part_by_level.values()) - {""}, key=get_natural_sort_key)
    if training_parts:
        if new_parts := [part for part in parts if part not in training_parts]:
            logs[0].notes.append(f"Parts not seen in training, whose entries were ignored: {format_names(new_parts)}.")
        parts = list(training_parts)
    elif len(parts) > limits.MAX_LEVEL_COUNT:
        message = f'"{column}" names {len(parts):,} {option}s; the limit is {limits.MAX_LEVEL_COUNT}.'
        if option == "part":
            message += f" To treat each machine as one part, give {reader.option_prefix}part=false."
        raise InputError(message)
    return parts, [[part_by_level[normalize_category(label)] for label in labels] for labels in labels_by_log]


def _read_entry_labels(log: LogTable, column: str) -> list[str]:
    texts, codes = log.table.encode_labels(column)
    return [texts[code] for code in codes[log.rows]]


def _infer_entry_labels(log: LogTable, part_levels: set[str]) -> list[str]:
    """Return the labels of the column most similar to `part_levels`, by Jaccard index, or else empty labels."""
    similarities = {}
    for column in log.other_columns:
        levels = {normalize_category(text) for text in log.table.encode_labels(column)[0]} - {""}
        shared_count = len(levels & part_levels)
        if 2 * shared_count >= min(len(levels), len(part_levels)) > 0:
            similarities[column] = shared_count / len(levels | part_levels)
    log_name = log.table.reader.name
    if similarities:
        column = max(similarities, key=similarities.__getitem__)
        log.notes.append(f'"{column}" in {log_name} was read as the part or the cause.')
        return _read_entry_labels(log, column)
    if len(log.rows):
        log.notes.append(f"{log_name} names no parts or causes, so its entries apply to whole machines.")
    return [""] * len(log.rows)
