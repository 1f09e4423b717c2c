"""The figure of one channel's history: vibration levels and limits, fault frequency amplitudes, and a waterfall."""

import math
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from rul.monitoring.health_table import FAULT_STRENGTH_COLUMNS, label_operating_conditions, to_decibels
from rul.monitoring.verdict import BearingStatus
from rul.reports.bearing.spectra import FAULT_COLORS, format_fault_name
from rul.reports.style import (
    BLUE,
    GRAY,
    GREEN,
    ORANGE,
    RED,
    TEAL,
    TEXT_COLOR,
    create_panels,
    set_log_y_axis,
    use_report_style,
)
from rul.sources.rig import Rig
from rul.vibration.onset import ALARM_RUN_LENGTH, compute_alarm_threshold
from rul.vibration.severity import ZONE_BOUNDARIES_MM_S
from rul.vibration.spectrum import BAND_EDGES_HZ

_MAX_WATERFALL_COLUMN_COUNT = 300  # further spectra are merged, by the maximum in each band
_WATERFALL_RANGE_DB = 50
_LEGEND_HEIGHT_FRACTION = 0.2  # of the y range, added above the data


@use_report_style()
def plot_channel_trends(history: pd.DataFrame, band_rms: np.ndarray, bearing: BearingStatus, rig: Rig) -> Figure:
    """Plot one channel against the date or, if the file names have none, against the snapshot number.

    Args:
        history: The channel's rows of the health table.
        band_rms: (rows, bands): the RMS in each frequency band.
        bearing: The status, for its onset, alarm and replacement.
        rig: The machine's description, for its unit and alarm limits.
    """
    time_column = "date" if history["date"].notna().all() else "snapshot"
    times = history[time_column]
    has_velocity = history["velocity"].notna().any()
    figure, panels = create_panels(6 if has_velocity else 5, height=2.1, sharex=True)
    level_axes, fault_axes, impulse_axes, cyclic_axes, waterfall_axes = panels[:5]
    _draw_level(level_axes, times, history, bearing, rig)
    _draw_fault_strengths(fault_axes, times, history)
    impulse_axes.plot(times, history["crest_factor"], color=GRAY, linewidth=0.5, label="crest factor")
    impulse_axes.plot(times, history["kurtosis"], color=TEAL, linewidth=0.8, label="kurtosis")
    _draw_limit(impulse_axes, rig.kurtosis_alarm, "limit")
    impulse_axes.set(title="Impulsiveness")
    cyclic_axes.plot(times, history["cyclic_frequency"], ".", color=BLUE, markersize=2.5, rasterized=True)
    cyclic_axes.set(title="Impact repetition frequency, where detected (Hz)")
    _draw_waterfall(waterfall_axes, times, band_rms)
    if has_velocity:
        _draw_velocity(panels[5], times, history, rig)
    else:
        waterfall_axes.set_subplotspec(waterfall_axes.get_gridspec()[2, :])  # type: ignore[index]
    for index, axes in enumerate(panels):
        if axes is not waterfall_axes:
            _draw_events(axes, times, history["snapshot"], bearing, is_labeled=axes is level_axes)
            _add_legend(axes)
        _format_time_axis(axes, time_column, is_bottom_row=index >= 4)
    return figure


def _draw_level(axes: Axes, times: pd.Series, history: pd.DataFrame, bearing: BearingStatus, rig: Rig) -> None:
    axes.plot(times, history["rms"], color=GRAY, linewidth=0.8, label="RMS")
    axes.plot(times, history["health_index"], color=BLUE, linewidth=1, label="health index")
    conditions = label_operating_conditions(history)
    is_before_alarm = history["snapshot"].between(bearing.changed or 1, bearing.alarm or np.inf)
    is_baseline = is_before_alarm & (conditions == conditions[-1])
    if is_baseline.any():
        threshold_db = compute_alarm_threshold(to_decibels(history["rms"][is_baseline]))
        if np.isfinite(threshold_db):
            _draw_limit(axes, 10 ** (threshold_db / 20), "alarm", ORANGE)
    _draw_limit(axes, rig.rms_alarm, "limit")
    axes.set(title=f"Vibration level ({rig.unit})" if rig.unit else "Vibration level")
    set_log_y_axis(axes, (1, 1.5, 2, 3, 5, 7))


def _draw_fault_strengths(axes: Axes, times: pd.Series, history: pd.DataFrame) -> None:
    for fault, column in FAULT_STRENGTH_COLUMNS.items():
        if history[column].notna().any():
            smoothed = history[column].rolling(ALARM_RUN_LENGTH, min_periods=1).median()
            axes.plot(times, smoothed, color=FAULT_COLORS[fault], linewidth=0.9, label=format_fault_name(fault))
    axes.set(title=f"Fault frequency peaks (dB, moving median of {ALARM_RUN_LENGTH})")


def _draw_velocity(axes: Axes, times: pd.Series, history: pd.DataFrame, rig: Rig) -> None:
    axes.plot(times, history["velocity"], color=BLUE, linewidth=1)
    max_velocity = history["velocity"].max()
    if rig.machine_class:
        boundaries = ZONE_BOUNDARIES_MM_S[rig.machine_class]
        max_velocity = max(max_velocity, 1.1 * boundaries[-1])
        spans = pairwise([*boundaries, 2 * max_velocity])
        for zone, color, span in zip("BCD", (GREEN, ORANGE, RED), spans, strict=True):
            axes.axhspan(*span, color=color, alpha=0.1, linewidth=0, label=f"zone {zone}")
    _draw_limit(axes, rig.velocity_alarm, "limit")
    axes.set(title="Velocity (mm/s)", ylim=(0, 1.05 * max(max_velocity, rig.velocity_alarm or 0)))


def _draw_limit(axes: Axes, level: float | None, label: str, color: str = RED) -> None:
    if level:
        axes.axhline(level, color=color, linewidth=1, linestyle="--", label=label)


def _draw_events(axes: Axes, times: pd.Series, snapshots: pd.Series, bearing: BearingStatus, is_labeled: bool) -> None:
    for name, snapshot, line_style in (("onset", bearing.onset, "--"), ("new bearing", bearing.changed, ":")):
        label = name if is_labeled else ""
        for time in times[snapshots >= (snapshot or np.inf)].head(1):
            axes.axvline(time, ymax=0.85, color=TEXT_COLOR, linewidth=1, linestyle=line_style, label=label)


def _draw_waterfall(axes: Axes, times: pd.Series, band_rms: np.ndarray) -> None:
    axes.set(title=f"Waterfall (Hz; the colors span {_WATERFALL_RANGE_DB} dB)")
    has_signal = band_rms.any(axis=0)
    if has_signal.sum() < 2:
        return
    column_starts = np.arange(0, len(times), math.ceil(len(times) / _MAX_WATERFALL_COLUMN_COUNT))
    levels_db = 20 * np.log10(np.maximum.reduceat(band_rms[:, has_signal], column_starts).T + 1e-30)
    center_frequencies = np.sqrt(BAND_EDGES_HZ[1:] * BAND_EDGES_HZ[:-1])[has_signal]
    max_db = levels_db.max()
    style: dict[str, Any] = {"cmap": "magma_r", "vmin": max_db - _WATERFALL_RANGE_DB, "vmax": max_db}
    column_times = times.to_numpy()[column_starts]
    axes.pcolormesh(column_times, center_frequencies, levels_db, shading="nearest", rasterized=True, **style)
    axes.set(yscale="log")
    axes.yaxis.set_major_formatter("{x:,g}")
    axes.minorticks_off()


def _add_legend(axes: Axes) -> None:
    handles, _ = axes.get_legend_handles_labels()
    if not handles:
        return
    bottom, top = axes.get_ylim()
    if axes.get_yscale() == "log":
        top *= (top / bottom) ** _LEGEND_HEIGHT_FRACTION
    else:
        top += _LEGEND_HEIGHT_FRACTION * (top - bottom)
    axes.set_ylim(bottom, top)
    axes.legend(loc="upper left", ncols=6, columnspacing=0.8, handlelength=1.2, borderaxespad=0)


def _format_time_axis(axes: Axes, time_column: str, is_bottom_row: bool) -> None:
    axes.tick_params(labelbottom=True)
    if time_column == "date":
        locator = AutoDateLocator(minticks=3, maxticks=8)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(ConciseDateFormatter(locator))
        axes.xaxis.get_offset_text().set_visible(is_bottom_row)
    elif is_bottom_row:
        axes.set_xlabel(time_column)
