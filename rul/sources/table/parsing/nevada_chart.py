"""A Nevada chart of warranty returns, converted to grouped, interval-censored lifetimes."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from rul.core.array_types import BoolArray, FloatArray
from rul.core.errors import InputError
from rul.core.formatting import format_names
from rul.sources.table.options import ReaderOptions
from rul.sources.table.parsing.nevada_layout import NevadaLayout
from rul.sources.table.parsing.periods import MONTHS_PER_YEAR, Period, PeriodType, parse_periods
from rul.sources.table.parsing.times import find_time_unit

FAILED_COLUMN = "returned"
_UNIT_COLUMN = "shipment"
_START_COLUMN = "interval start"
_COUNT_COLUMN = "count"
_AGE_CAPTION_PATTERN = r"\b(ages?|mis|mos|(months?|weeks?|years?) (in service|after|since))\b"
_MONTH_UNIT_BY_STEP = {12: "years", 3: "quarters", 1: "months"}
_DAY_UNIT_BY_STEP = {7: "weeks", 1: "days"}


class NevadaLifetimes(NamedTuple):
    """A table of lifetimes, the reader options that name its columns, and a note on how the chart was read."""

    table: pd.DataFrame
    column_by_option: dict[str, str]
    time_unit: str
    note: str


class _CellAges(NamedTuple):
    """The interval of ages that each cell covers. The arrays have shape (shipments, return columns)."""

    starts: FloatArray
    ends: FloatArray
    is_observed: BoolArray
    convention: str


def convert_nevada_chart(
    layout: NevadaLayout, options: ReaderOptions, option_prefix: str, includes_returns: bool
) -> NevadaLifetimes:
    """Return a row for the survivors of each shipment and, with `includes_returns`, for each cell with returns.

    Raises:
        InputError: If a cell is invalid or contradicts its shipment, or the columns could be either periods or ages.
    """
    quantities = layout.read_counts(layout.quantity_column)
    cells = np.column_stack([layout.read_counts(column) for column in layout.return_columns])
    if re.search(r"\bcum(ulative)?\b", layout.caption):
        cells = _subtract_earlier_returns(cells, layout)
    returns = np.nan_to_num(cells)
    _validate_quantities(quantities, returns, layout)
    shipment_periods = parse_periods(layout.labels, options.date_order)
    shipment_times, column_times, time_unit = _align_periods(shipment_periods, layout)
    if (options.nevada or _infer_column_meaning(cells, layout, option_prefix)) == "age":
        ages = _compute_ages_by_age(cells, shipment_times, column_times)
    else:
        period_types = {period.period_type for period in (*shipment_periods, *layout.return_periods) if period}
        has_own_numbering = PeriodType.NUMBER in period_types and len(period_types) > 1
        ages = _compute_ages_by_calendar(cells, shipment_times, column_times, layout, has_own_numbering)

    labels = pd.Series(layout.labels)
    labels = labels.mask(labels.duplicated(keep=False), labels + [f" (row {number})" for number in layout.row_numbers])
    survivor_ages = np.where(ages.is_observed, ages.ends, 0).max(1).clip(min=0)
    rows, columns = np.nonzero(returns if includes_returns else np.zeros_like(returns))
    return_labels = [
        f"{labels[row]}, returned {layout.header[layout.return_columns[column]]}"
        for row, column in zip(rows, columns, strict=True)
    ]
    shipments = np.r_[np.arange(len(labels)), rows]
    table = pd.DataFrame(
        {
            **{
                layout.header[column]: [layout.rows[row][column] for row in shipments]
                for column in layout.attribute_columns
            },
            _UNIT_COLUMN: [*labels, *return_labels],
            time_unit: np.r_[survivor_ages, ages.ends[rows, columns]],
            _START_COLUMN: np.r_[survivor_ages, ages.starts[rows, columns]],
            FAILED_COLUMN: np.arange(len(shipments)) >= len(labels),
            _COUNT_COLUMN: np.r_[np.nan_to_num(quantities) - returns.sum(1), returns[rows, columns]],
        }
    )
    note = (
        f"{layout.table_name} is a Nevada chart: {len(labels):,} shipments ({format_names(layout.labels, 3)}) of "
        f"{np.nansum(quantities):,.0f} units, with {returns.sum():,.0f} returns. {ages.convention}"
    )
    column_by_option = {"unit": _UNIT_COLUMN, "time": time_unit, "count": _COUNT_COLUMN}
    if includes_returns:
        column_by_option["interval_start"] = _START_COLUMN
    else:
        table = table.drop(columns=[_START_COLUMN, FAILED_COLUMN])
    return NevadaLifetimes(table[table[_COUNT_COLUMN] > 0], column_by_option, time_unit, note)


def _subtract_earlier_returns(cells: FloatArray, layout: NevadaLayout) -> FloatArray:
    earlier_totals = np.nan_to_num(np.fmax.accumulate(cells, axis=1))
    returns = cells - np.column_stack([np.zeros(len(cells)), earlier_totals[:, :-1]])
    for row, column in np.argwhere(returns < 0)[:1]:
        raise layout.build_error(row, layout.return_columns[column], "but cumulative returns cannot fall.")
    return returns


def _validate_quantities(quantities: FloatArray, returns: FloatArray, layout: NevadaLayout) -> None:
    for row in np.flatnonzero(np.isnan(quantities) & returns.any(1))[:1]:
        raise layout.build_error(row, layout.quantity_column, "where the quantity shipped is needed.")
    totals = returns.cumsum(1)
    for row, column in np.argwhere(totals > quantities[:, None])[:1]:
        problem = f"which brings its returns to {totals[row, column]:,.0f}, of {quantities[row]:,.0f} units shipped."
        raise layout.build_error(row, layout.return_columns[column], problem)


def _infer_column_meaning(cells: FloatArray, layout: NevadaLayout, option_prefix: str) -> str:
    """Return "calendar" or "age". Later shipments lack the first calendar periods, or the last ages."""
    if layout.return_periods[0].period_type is not PeriodType.NUMBER:
        return "calendar"
    for is_filled in (~np.isnan(cells), cells > 0):
        leading_count = np.sum(is_filled.cumsum(1) == 0)
        trailing_count = np.sum(is_filled[:, ::-1].cumsum(1) == 0)
        if trailing_count > 2 * leading_count or re.search(_AGE_CAPTION_PATTERN, layout.caption):
            return "age"
        if leading_count > 2 * trailing_count:
            return "calendar"
    raise InputError(
        f"The numbered columns of the Nevada chart {layout.table_name} may be calendar periods or ages. "
        f"Give {option_prefix}nevada=calendar or {option_prefix}nevada=age."
    )


def _unwrap_months(months: FloatArray) -> FloatArray:
    """Return months of the year as consecutive months, which run backwards if that takes the shorter steps."""
    steps = np.diff(months) % MONTHS_PER_YEAR
    if np.sum(-steps % MONTHS_PER_YEAR) < steps.sum():
        steps = -(-steps % MONTHS_PER_YEAR)
    return months[0] + np.r_[0, np.cumsum(steps)]


def _unwrap_shipment_months(months: FloatArray, layout: NevadaLayout) -> FloatArray:
    """Unwrap the rows of each plant or model, so that all begin within half a year of each other."""
    groups = ["|".join(row[column] for column in layout.attribute_columns) for row in layout.rows]
    if len(set(groups)) == len(groups):  # such as lot numbers
        return _unwrap_months(months)
    times = pd.Series(months).groupby(np.array(groups)).transform(lambda group: _unwrap_months(group.to_numpy()))
    first_times = times.groupby(np.array(groups)).transform("min")
    return (times - np.round((first_times - first_times[0]) / MONTHS_PER_YEAR) * MONTHS_PER_YEAR).to_numpy()


def _align_periods(shipment_periods: list[Period | None], layout: NevadaLayout) -> tuple[FloatArray, FloatArray, str]:
    """Return the time of each shipment and of each column, and their unit. A shipment without a period is NaN."""
    column_type = layout.return_periods[0].period_type
    column_times = np.array([period.position for period in layout.return_periods], float)
    shipment_type = next((period.period_type for period in shipment_periods if period), PeriodType.NUMBER)
    shipment_times = np.array(
        [period.position if period and period.period_type is shipment_type else np.nan for period in shipment_periods]
    )
    month_types = {PeriodType.MONTH, PeriodType.MONTH_OF_YEAR}
    if column_type is not PeriodType.NUMBER:
        is_comparable = shipment_type is column_type or {shipment_type, column_type} == month_types
        for row in np.flatnonzero(np.isnan(shipment_times) | (not is_comparable))[:1]:
            example = layout.header[layout.return_columns[0]]
            problem = f'where the period of shipment is needed, written like the column "{example}".'
            raise layout.build_error(row, layout.label_column or 0, problem)
    if shipment_type is PeriodType.MONTH_OF_YEAR:
        shipment_times = _unwrap_shipment_months(shipment_times, layout)
    if column_type is PeriodType.MONTH_OF_YEAR:
        column_times = column_times[0] + np.r_[0, np.cumsum(np.diff(column_times) % MONTHS_PER_YEAR)]
    if PeriodType.MONTH_OF_YEAR in (shipment_type, column_type) and column_type in month_types:
        column_times -= (column_times[0] - shipment_times.min()) // MONTHS_PER_YEAR * MONTHS_PER_YEAR

    named_unit = find_time_unit(layout.header[layout.return_columns[0]]) or _find_caption_unit(layout.caption)
    if shipment_type is PeriodType.NUMBER:
        return shipment_times, column_times, named_unit or "periods"
    unit_by_step = _DAY_UNIT_BY_STEP if shipment_type is PeriodType.DAY else _MONTH_UNIT_BY_STEP
    times = shipment_times if column_type is PeriodType.NUMBER else np.r_[shipment_times, column_times]
    offsets = np.diff(times[~np.isnan(times)])
    step = next(step for step in unit_by_step if step == 1 or (offsets.any() and not (offsets % step).any()))
    if column_type is not PeriodType.NUMBER:
        return shipment_times / step, column_times / step, unit_by_step[step]
    age_unit = find_time_unit(layout.header[layout.return_columns[0]])
    if not age_unit and np.diff(column_times).min() == step:  # ages of 3, 6 and 9 beside quarters are months
        step = 1
    step = next((step for step, unit in unit_by_step.items() if unit == age_unit), step)
    if age_unit not in (None, unit_by_step[step]):  # such as weeks of age, for monthly shipments
        return np.full(len(shipment_times), np.nan), column_times, str(age_unit)
    return shipment_times / step, column_times, unit_by_step[step]


def _find_caption_unit(caption: str) -> str | None:
    return next((f"{word}s" for word in ("month", "week", "quarter", "year", "day") if word in caption), None)


def _compute_ages_by_calendar(
    cells: FloatArray,
    shipment_times: FloatArray,
    column_times: FloatArray,
    layout: NevadaLayout,
    has_own_numbering: bool,
) -> _CellAges:
    """A shipment enters service at the end of its period, or at the start if the chart has returns within it."""
    for row in np.flatnonzero(np.isnan(shipment_times))[:1]:
        raise layout.build_error(row, layout.label_column or 0, "where the number of the shipping period is needed.")
    if has_own_numbering:  # period numbers beside dated shipments count from the first of those
        column_times = column_times - column_times[0] + shipment_times.min()
    lags = np.round(column_times - shipment_times[:, None], 6)
    for row, column in np.argwhere((lags < 0) & (cells > 0))[:1]:
        raise layout.build_error(row, layout.return_columns[column], "which is before the shipment.")
    step = np.diff(column_times).min()
    for column in np.flatnonzero(np.diff(column_times) > step)[:1]:
        before, after = (layout.header[index] for index in layout.return_columns[column : column + 2])
        raise InputError(f'{layout.table_name} lacks the returns between its columns "{before}" and "{after}".')
    if lags.max(0)[0] > step:
        raise layout.build_error(
            lags[:, 0].argmax(),
            layout.label_column or 0,
            f'but the returns begin only in "{layout.header[layout.return_columns[0]]}", so its survivors are unknown.',
        )
    is_filled = ~np.isnan(cells)
    has_zero_diagonal = is_filled[lags == 0].any() and (lags < 0).any() and not is_filled[lags < 0].any()
    has_same_period_returns = has_zero_diagonal or (cells[lags == 0] > 0).any()
    ends = lags + step * has_same_period_returns
    is_reported = np.logical_or.accumulate(np.flip(is_filled.any(0)))[::-1]  # empty final columns lie in the future
    first_period = "their shipping period" if has_same_period_returns else "the period after shipment"
    convention = f"Its columns are calendar periods, and units are in service from the start of {first_period}."
    return _CellAges((ends - step).clip(min=0), ends, np.broadcast_to(is_reported, ends.shape), convention)


def _compute_ages_by_age(cells: FloatArray, shipment_times: FloatArray, column_times: FloatArray) -> _CellAges:
    """All shipments are observed up to one date. Without blanks, zeros after the last return may lie in the future."""
    is_filled = ~np.isnan(cells)
    step = np.diff(column_times).min()
    bounds = np.r_[0, column_times] if column_times[0] else np.r_[column_times, column_times[-1] + step]
    starts, ends = (np.broadcast_to(ages, cells.shape) for ages in (bounds[:-1], bounds[1:]))
    if np.isnan(shipment_times).any():
        is_observed = np.logical_or.accumulate(is_filled[:, ::-1], axis=1)[:, ::-1]
    else:
        end_times = np.round(shipment_times[:, None] + ends, 6)
        is_reported = cells > 0 if is_filled.all() else is_filled
        is_observed = end_times <= end_times[is_reported].max(initial=end_times[:, -1].min() * is_filled.all())
    return _CellAges(starts, ends, is_observed, "Its columns are ages.")
