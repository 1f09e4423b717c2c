"""Figures of the scaled sensor readings."""

import math

import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from rul.core.array_types import FloatArray
from rul.core.fleet import Fleet
from rul.predictors.features.preprocessor import MAX_SCALED_MAGNITUDE, Preprocessor
from rul.reports.life.figures import subsample_evenly
from rul.reports.style import BLUE, GRAY, ORANGE, TEXT_COLOR, create_panels, use_report_style

_MAX_SENSOR_COUNT = 21  # as many as C-MAPSS has
_MAX_UNIT_COUNT = 300  # bounds the time of the statistics
_MAX_TRACE_UNIT_COUNT = 12
_MAX_TRACE_POINT_COUNT = 1500
_MAX_COLUMN_COUNT = 7


@use_report_style()
def plot_sensor_overview(fleet: Fleet, preprocessor: Preprocessor) -> list[Figure]:
    """Plot the failed units of `fleet`: each sensor over life, its correlation with remaining life, and a PCA."""
    fleet = fleet.select_units(subsample_evenly(np.flatnonzero(fleet.failed), _MAX_UNIT_COUNT))
    scaled = preprocessor.scale_readings(torch.tensor(fleet.readings))
    scaled = scaled.clamp(-MAX_SCALED_MAGNITUDE, MAX_SCALED_MAGNITUDE)
    values = pd.DataFrame(scaled.numpy(), columns=[fleet.columns[index] for index in preprocessor.sensor_indices])
    correlation = values.loc[:, values.std() > 0].corrwith(pd.Series(fleet.remaining_life)).fillna(0)
    correlation = correlation[correlation.abs().nlargest(_MAX_SENSOR_COUNT).index]
    imputed = scaled.where(~scaled.isnan(), preprocessor.baseline_mean)
    variances = torch.linalg.eigvalsh(torch.atleast_2d(imputed.double().T.cov(correction=0))).flip(0)
    variance_ratios = (variances / variances.sum()).numpy()
    return [_plot_traces(fleet, values[correlation.index]), _plot_statistics(correlation, variance_ratios)]


def _plot_traces(fleet: Fleet, values: pd.DataFrame) -> Figure:
    """Plot a grid of sensors in a single Axes, which renders several times faster than one Axes each."""
    column_count = min(_MAX_COLUMN_COUNT, values.shape[1])
    row_count = math.ceil(values.shape[1] / column_count)
    figure, [axes] = create_panels(height=1.45 * row_count)
    unit_indices = subsample_evenly(np.arange(len(fleet)), _MAX_TRACE_UNIT_COUNT)
    row_indices = subsample_evenly(np.flatnonzero(np.isin(fleet.unit_index, unit_indices)), _MAX_TRACE_POINT_COUNT)
    remaining_life = fleet.remaining_life[row_indices]
    x = 0.9 * (1 - remaining_life / max(remaining_life.max(), 1e-12))  # each cell of the grid is 1 by 1
    for index, (name, sensor) in enumerate(values.iloc[row_indices].items()):
        left = index % column_count
        bottom = -(index // column_count)
        y = 0.75 * (sensor - sensor.min()) / ((sensor.max() - sensor.min()) or 1)
        axes.plot(left + x, bottom + y, ".", color=BLUE, ms=1.5, alpha=0.4, mew=0, rasterized=True)
        axes.plot([left, left + 0.9], [bottom - 0.02] * 2, color=GRAY, lw=0.5)
        axes.text(left, bottom + 0.8, str(name)[:22], size=8.5, parse_math=False)
    axes.set(xlim=(0, column_count), ylim=(0.9 - row_count, 1))
    axes.set_axis_off()
    return figure


def _plot_statistics(correlation: pd.Series, variance_ratios: FloatArray) -> Figure:
    figure, (correlation_axes, variance_axes) = create_panels(2, height=3.4)
    colors = np.where(correlation > 0, BLUE, ORANGE)
    labels = [name[:30] for name in correlation.index]
    correlation_axes.barh(np.arange(len(correlation)), correlation, color=colors, tick_label=labels)
    correlation_axes.invert_yaxis()
    correlation_axes.set(title="Correlation with remaining life", xlim=(-1, 1))
    components = np.arange(1, len(variance_ratios) + 1)
    variance_axes.bar(components, variance_ratios, color=BLUE, label="each component")
    variance_axes.plot(components, variance_ratios.cumsum(), "o-", color=TEXT_COLOR, ms=3, lw=1, label="cumulative")
    variance_axes.axhline(0.9, color=GRAY, ls="--", lw=1)
    variance_axes.set(title="Variance explained by principal components", xlabel="component", ylim=(0, 1.03))
    variance_axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    variance_axes.yaxis.set_major_formatter(PercentFormatter(1))
    variance_axes.legend(loc="center right")
    return figure
