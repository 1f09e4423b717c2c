"""Selection of the columns to train on, with the reason for each exclusion."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.core.formatting import format_names
from rul.sources.table.covariates.attribute_domain import AttributeDomain
from rul.sources.table.covariates.candidate import CandidateColumn, is_sparse_indicator
from rul.sources.table.covariates.categories import (
    build_indicator,
    format_indicator_name,
    is_categorical,
    read_levels,
    recode_levels,
    select_frequent_levels,
)
from rul.sources.table.covariates.column_trajectory import compute_absolute_correlation
from rul.sources.table.covariates.exclusion_reasons import ExclusionReason
from rul.sources.table.covariates.static_leakage import find_leakage_evidence, find_static_leakage, has_outcome_name
from rul.sources.table.covariates.stress_levels import infer_stress_relation
from rul.sources.table.covariates.time_varying_leakage import LeakageDetector, has_id_name, is_row_index
from rul.sources.table.episodes.fleet_builder import FleetBuilder, allocate_readings
from rul.sources.table.episodes.segmentation import select_operating_episodes, split_into_episodes
from rul.sources.table.events.labels import EventType
from rul.sources.table.machine_histories import MachineHistories
from rul.sources.table.parsing import limits
from rul.sources.table.parsing.reader import MAX_LISTED_COLUMN_COUNT
from rul.sources.table.parsing.times import has_date_name, is_time_text

_NOISY_TARGET_EVIDENCE = "its level gives the remaining life from a unit's first rows on, apart from noise"
_UNNAMED_COLUMN = "a column with no name"
_MIN_LOAD_CORRELATION = 0.8  # with the log of the failure age
_MIN_LOAD_FAILURE_COUNT = 8  # at which an unrelated column reaches that correlation with probability 0.02


class CovariateSelector:
    """Fills a fleet with the candidate columns that are informative and do not leak the outcome.

    Args:
        histories: The table. Its numeric columns are consumed.
        builder: The units and their outcomes.
        condition_columns: The table's columns of operating conditions.
        kept_columns: Columns that are used unless they are empty or constant.

    Attributes:
        used_columns: The selected columns, named as in the table.
        conditions: The fleet's columns of operating conditions.
        static_covariates: The fleet's columns that are constant within each unit.
        condition_levels: The levels of each one-hot encoded condition.
        category_levels: The levels of each column that holds a level index.
        attribute_domain: The values of the attributes, the conditions and the constant columns.
        excluded: The names of the excluded columns, by reason.
        suspected_leaks: The evidence against each excluded column that may instead be a strong predictor.
    """

    def __init__(
        self, histories: MachineHistories, builder: FleetBuilder, condition_columns: list[str], kept_columns: list[str]
    ) -> None:
        self._histories = histories
        self._builder = builder
        self._condition_columns = condition_columns
        self._kept_columns = kept_columns
        self._detectors = [
            (LeakageDetector(segmentation.fleet), segmentation.source_rows)
            for segmentation in (builder, *_build_other_segmentations(builder, histories))
        ]
        self._noisy_targets: list[str] = []  # those of `suspected_leaks` that look like the remaining life with noise
        self.used_columns: list[str] = []
        self.conditions: list[str] = []
        self.static_covariates: list[str] = []
        self.condition_levels: dict[str, list[str]] = {}
        self.category_levels: dict[str, list[str]] = {}
        self.attribute_domain = AttributeDomain()
        self.excluded: dict[ExclusionReason, list[str]] = defaultdict(list)
        self.suspected_leaks: dict[str, str] = {}

    @property
    def notes(self) -> list[str]:
        """A line for each reason, with the columns that were excluded for it, and for each changing attribute."""
        names_by_reason = self.excluded | {ExclusionReason.SUSPECTED_LEAK: list(self.suspected_leaks)}
        return [
            f"Excluded ({reason.value}): {format_names(names, MAX_LISTED_COLUMN_COUNT)}."
            for reason, names in names_by_reason.items()
            if names
        ] + self.attribute_domain.notes

    def select_columns(self, candidate_names: list[str]) -> Fleet:
        """Return the fleet with those of `candidate_names` that pass every check, and fill the attributes.

        Raises:
            InputError: If a condition has more than `limits.MAX_LEVEL_COUNT` levels.
        """
        table = self._histories.sorted_rows.table
        text_names = list(filter(self._is_text, candidate_names))
        ambiguous_names = [name for name in text_names if not name or table.reader.header.count(name) > 1]
        self.excluded[ExclusionReason.UNNAMED_TEXT] += [name or _UNNAMED_COLUMN for name in ambiguous_names]
        table.load_raw_columns([name for name in text_names if name not in ambiguous_names])
        text_condition_count = len(set(text_names) & set(self._condition_columns))
        max_column_count = len(candidate_names) + limits.MAX_LEVEL_COUNT * text_condition_count
        readings = allocate_readings(len(self._builder.source_rows), max_column_count)
        fleet_columns: list[str] = []
        for name in candidate_names:
            if name in ambiguous_names:
                continue
            column = self._read_candidate(name, name in text_names)
            if reason := self._find_exclusion_reason(column):
                if reason is ExclusionReason.CONSTANT:
                    self.attribute_domain.add_constant_column(column, name in self._condition_columns)
                if name or reason is not ExclusionReason.EMPTY:  # a trailing separator is no column to the user
                    self.excluded[reason].append(name or _UNNAMED_COLUMN)
            elif evidence := self._find_static_evidence(column):
                self.suspected_leaks[name] = evidence
            elif self._is_noisy_target(column):
                self.suspected_leaks[name] = _NOISY_TARGET_EVIDENCE
                self._noisy_targets.append(name)
            else:
                for fleet_column, values in self._encode_column(column).items():
                    readings[:, len(fleet_columns)] = values
                    fleet_columns.append(fleet_column)
        return replace(
            self._builder.fleet,
            readings=readings[:, : len(fleet_columns)],
            columns=tuple(fleet_columns),
            static_covariates=tuple(self.static_covariates),
            category_levels=self.category_levels,
        )

    def exclude_redundant_suspects(self, signal: FloatArray) -> None:
        """Exclude, without asking the user, suspected sensors that cannot add to `signal` (rows of the fleet,).

        If the signal itself gives the remaining life, similar sensors are to be expected, and none is needed.
        """
        detector, _ = self._detectors[0]
        if self._noisy_targets and detector.is_noisy_target(signal, is_categorical=False):
            self.excluded[ExclusionReason.REDUNDANT_SENSOR] += self._noisy_targets
            for name in self._noisy_targets:
                del self.suspected_leaks[name]

    def _is_text(self, name: str) -> bool:
        table = self._histories.sorted_rows.table
        if name in self._condition_columns:
            return is_categorical(table, name)
        return table.numbers[name].is_text or is_sparse_indicator(table.numbers[name].values)

    def _read_candidate(self, name: str, is_text: bool) -> CandidateColumn:
        sorted_rows = self._histories.sorted_rows
        if not is_text:
            is_index = is_row_index(name, sorted_rows.table.numbers[name].values, sorted_rows.order)
            return CandidateColumn(name, self._builder, [], self._histories.pop_column(name), is_index)
        levels, level_indices = read_levels(sorted_rows, name)
        if name in self._condition_columns and len(levels) > limits.MAX_LEVEL_COUNT:
            raise InputError(
                f'The condition "{name}" has {len(levels):,} values; the limit is {limits.MAX_LEVEL_COUNT}.'
            )
        return CandidateColumn(name, self._builder, levels, level_indices)

    def _encode_column(self, column: CandidateColumn) -> dict[str, FloatArray]:
        """Record `column` as used, and return the fleet's columns for it: itself, or an indicator for each level."""
        name = column.name
        levels = column.levels
        is_condition = name in self._condition_columns
        values = column.unit_values[self._builder.fleet.unit_index] if column.is_static else column.values
        encoded = {name: values}
        if levels and is_condition:
            self.condition_levels[name] = levels
            encoded = {format_indicator_name(name, level): build_indicator(level, levels, values) for level in levels}
        elif levels:
            frequent_levels = select_frequent_levels(levels, column.unit_values if column.is_static else values)
            self.category_levels[name] = frequent_levels
            encoded = {name: recode_levels(values, levels, frequent_levels)}
        self.used_columns.append(name)
        self.attribute_domain.add_used_column(column, is_condition)
        if is_condition:
            self.conditions += encoded
        if column.is_static:
            self.static_covariates += encoded
        return encoded

    def _find_exclusion_reason(self, column: CandidateColumn) -> ExclusionReason | None:
        if np.isnan(column.values).all():
            return ExclusionReason.EMPTY
        if column.is_constant:
            return ExclusionReason.CONSTANT
        if column.name in self._kept_columns:
            return None
        if column.name not in self._condition_columns and is_time_text(column.levels):
            return ExclusionReason.DATES
        reason = None
        if column.is_static or column.is_filled_late:
            reason = self._check_static_column(column)
        if not reason and not column.is_static:
            reason = self._check_time_varying_column(column)
        if not reason and not column.name:
            return ExclusionReason.UNNAMED
        return reason

    def _check_time_varying_column(self, column: CandidateColumn) -> ExclusionReason | None:
        is_condition = column.name in self._condition_columns
        if column.is_only_in_last_rows:
            return ExclusionReason.ONLY_IN_LAST_ROW
        if column.levels and not is_condition and column.is_free_text:
            return ExclusionReason.FREE_TEXT
        for detector, rows in self._detectors:
            values = column.table_values[rows]
            if column.levels:
                reason = detector.check_categorical_column(column.name, values)
            else:
                reason = detector.check_numeric_column(column.name, values, is_condition, column.is_row_index)
            if reason:
                return reason
        return None

    def _check_static_column(self, column: CandidateColumn) -> ExclusionReason | None:
        is_numeric = not column.levels
        if is_numeric and column.is_consecutive:  # a table may be sorted by the lifetime
            return ExclusionReason.ROW_INDEX
        if reason := find_static_leakage(column.unit_values, self._builder.fleet, is_numeric):
            return reason
        if column.name in self._condition_columns:
            return None
        if has_outcome_name(column.name):
            return ExclusionReason.OUTCOME_NAME
        if is_numeric and has_date_name(column.name):
            return ExclusionReason.DATES
        if column.is_serial_number and not self._is_possible_load(column):
            return ExclusionReason.SERIAL_NUMBER
        return None

    def _is_possible_load(self, column: CandidateColumn) -> bool:
        """Return True if a column of distinct whole numbers is related to the outcome, unlike a serial number."""
        fleet = self._builder.fleet
        if column.levels or has_id_name(column.name):
            return False
        values = column.unit_values[fleet.failed]
        if np.isfinite(values).sum() >= _MIN_LOAD_FAILURE_COUNT:
            log_lifetimes = np.log1p(fleet.end_age[fleet.failed])
            if compute_absolute_correlation(values, log_lifetimes) > _MIN_LOAD_CORRELATION:
                return True
        return self._find_static_evidence(column) is not None or self._is_noisy_target(column)

    def _is_trusted(self, column: CandidateColumn) -> bool:
        return column.name in self._kept_columns or column.name in self._condition_columns

    def _find_static_evidence(self, column: CandidateColumn) -> str | None:
        if self._is_trusted(column) or not (column.is_static or column.is_filled_late):
            return None
        fleet = self._builder.fleet
        if column.is_static and not column.levels and infer_stress_relation(column.name, column.unit_values, fleet):
            return None
        return find_leakage_evidence(column.unit_values, fleet, is_numeric=not column.levels)

    def _is_noisy_target(self, column: CandidateColumn) -> bool:
        if self._is_trusted(column) or column.is_static:
            return False
        return any(
            detector.is_noisy_target(column.table_values[rows], bool(column.levels))
            for detector, rows in self._detectors
        )


def _build_other_segmentations(builder: FleetBuilder, histories: MachineHistories) -> list[FleetBuilder]:
    """With several parts, a column may leak the time to the next failure of any part, or the life of one part."""
    part_names = builder.fleet.part_names
    sorted_rows = histories.sorted_rows
    if part_names is None or histories.event_log.is_log_only:
        return []
    failures = {
        machine: [event for event in events if event.event_type is EventType.FAILURE]
        for machine, events in histories.event_log.events.items()
    }
    episodes = split_into_episodes(sorted_rows, replace(histories.event_log, events=failures, parts=[]))
    episodes = select_operating_episodes(episodes, sorted_rows.time)
    failed_parts = np.unique(part_names[builder.fleet.failed])
    by_part = [builder.select_rows((part_names == part)[builder.fleet.unit_index]) for part in failed_parts]
    return [FleetBuilder.from_episodes(sorted_rows, episodes, histories.time_unit), *by_part]
