"""Detection of operating conditions: discrete regimes, and continuous settings that are regressed out."""

from collections.abc import Sequence
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
import torch

from rul.core.fleet import Fleet
from rul.predictors.features.preprocessor import OperatingConditions

_MAX_SAMPLE_ROW_COUNT = 20_000  # bounds the time of the detection
_MAX_REGIME_COUNT = 24  # four times as many as C-MAPSS has
_MIN_CLUSTER_FRACTION = 0.004  # of the rows; a smaller cluster is taken as outliers
_MIN_CLUSTER_ROW_COUNT = 10  # needed to estimate a sensor's mean and scale in a regime
_MIN_CLUSTER_GAP = 0.03  # between two clusters of a column, as a fraction of its range
_MAX_CLUSTER_WIDTH = 0.6  # of all clusters together, as a fraction of the range; a wider column is continuous
_MIN_RETAINED_FRACTION = 0.9  # of the rows that keep a regime when the regimes are subdivided
_MAX_LIFE_FRACTION_SHIFT = 0.12  # a cluster that lies earlier or later in life than this is a stage of degradation
_MAX_RESIDUAL_RATIO = 0.8  # a setting must reduce the unexplained variance of some other column to this ratio
_MAX_DETERMINED_VARIANCE_RATIO = 0.01  # a column with less unexplained variance is determined by the regime
_MAX_CUBIC_CONDITION_COUNT = 3  # with more continuous conditions, a cubic has too many terms

# A sensor with spikes has one dominant cluster, which drifts with age or is much narrower than the spikes.
_MIN_DOMINANT_FRACTION = 0.9
_MIN_SPIKE_STD_RATIO = 3
_MIN_DRIFT_CORRELATION = 0.3


def detect_operating_conditions(
    fleet: Fleet, named_columns: Sequence[str] = ()
) -> tuple[OperatingConditions | None, list[str]]:
    """Return the operating conditions of `fleet`, or None, and the setting columns that define them.

    The settings are `named_columns` or, if that is empty, the discrete columns that explain other columns.
    """
    row_indices = np.random.default_rng(0).permutation(len(fleet.age))[:_MAX_SAMPLE_ROW_COUNT]
    readings = pd.DataFrame(fleet.readings[row_indices], columns=list(fleet.columns))
    readings = readings.loc[:, readings.max() > readings.min()]
    clusters = {name: labels for name in readings if (labels := _cluster_values(readings[name])) is not None}
    if named_columns:
        setting_columns = [name for name in named_columns if name in readings]
        named_clusters = {name: clusters[name] for name in setting_columns if name in clusters}
        regimes, discrete_columns = _combine_named_settings(readings, named_clusters)
        continuous_columns = [name for name in setting_columns if name not in discrete_columns]
    else:
        life_fraction = pd.Series((fleet.row_in_unit / fleet.lengths[fleet.unit_index])[row_indices])
        regimes, setting_columns = _detect_settings(readings, clusters, life_fraction)
        # Columns that the regime determines can identify it where a setting is missing.
        is_determined = _compute_unexplained_variance(readings, regimes) < _MAX_DETERMINED_VARIANCE_RATIO
        discrete_columns = list(dict.fromkeys([*setting_columns, *readings.columns[is_determined]]))
        continuous_columns = []
    if not setting_columns:
        return None, []
    values = readings[discrete_columns + continuous_columns]
    standardized = (values - values.mean()) / values.std()
    conditions = OperatingConditions(
        column_indices=torch.tensor([fleet.columns.index(name) for name in values]),
        center=torch.tensor(values.mean().to_numpy()),
        scale=torch.tensor(values.std().to_numpy()),
        regimes=torch.tensor(standardized.groupby(regimes).median().fillna(0).to_numpy()),
        is_discrete=torch.tensor([name in discrete_columns for name in values]),
        powers=_build_polynomial_powers(len(discrete_columns), len(continuous_columns)),
    )
    return conditions, setting_columns


def _cluster_values(values: pd.Series) -> pd.Series | None:
    """Return each value's cluster label, or None unless `values` form several narrow clusters."""
    sorted_values = np.sort(values.to_numpy())[: values.count()]
    low, high = np.quantile(sorted_values, [_MIN_CLUSTER_FRACTION, 1 - _MIN_CLUSTER_FRACTION])
    sorted_values = sorted_values.clip(low, high)
    starts = np.flatnonzero(np.diff(sorted_values, prepend=-np.inf) > _MIN_CLUSTER_GAP * (high - low))
    stops = np.r_[starts[1:], len(sorted_values)]
    widths = (sorted_values[stops - 1] - sorted_values[starts])[stops - starts >= _get_min_cluster_size(len(values))]
    if len(widths) < 2 or widths.sum() >= _MAX_CLUSTER_WIDTH * (high - low):
        return None
    labels = pd.Series(np.searchsorted(sorted_values[starts[1:]], values, side="right"))
    return _mask_rare_labels(labels.where(values.notna()))


def _get_min_cluster_size(row_count: int) -> float:
    return max(_MIN_CLUSTER_FRACTION * row_count, _MIN_CLUSTER_ROW_COUNT)


def _mask_rare_labels(labels: pd.Series) -> pd.Series:
    codes = labels.fillna(-1).to_numpy(np.int64) + 1
    return labels.where(np.bincount(codes)[codes] >= _get_min_cluster_size(len(labels)))


def _subdivide_regimes(regimes: pd.Series, labels: pd.Series) -> pd.Series | None:
    """Split `regimes` by `labels`. Return None if that gives too many regimes, or leaves many rows without one."""
    subdivided = _mask_rare_labels(labels.groupby([regimes, labels]).ngroup())
    retains_rows = subdivided.count() >= _MIN_RETAINED_FRACTION * (regimes.notna() & labels.notna()).sum()
    return subdivided if retains_rows and 0 < subdivided.nunique() <= _MAX_REGIME_COUNT else None


def _combine_named_settings(readings: pd.DataFrame, clusters: dict[str, pd.Series]) -> tuple[pd.Series, list[str]]:
    """Return each row's regime, and the columns of `clusters` that could be used as discrete settings."""
    regimes = pd.Series(0.0, readings.index)
    discrete_columns = []
    for name, labels in clusters.items():
        subdivided = _subdivide_regimes(regimes, labels)
        if subdivided is not None:
            regimes = subdivided
            discrete_columns.append(name)
    return regimes, discrete_columns


def _detect_settings(
    readings: pd.DataFrame, clusters: dict[str, pd.Series], life_fraction: pd.Series
) -> tuple[pd.Series, list[str]]:
    """Return each row's regime, and the columns whose clusters explain other columns and are unrelated to age."""
    regimes = pd.Series(0.0, readings.index)
    setting_columns = []

    def get_sort_key(name: str) -> tuple[int, float]:
        return -clusters[name].nunique(), _compute_unexplained_variance(readings[[name]], clusters[name]).item()

    for name in sorted(clusters, key=get_sort_key):
        subdivided = _subdivide_regimes(regimes, clusters[name])
        if subdivided is None or subdivided.nunique() == regimes.nunique():
            continue
        life_fraction_shift = (life_fraction.groupby(subdivided).mean() - life_fraction.mean()).abs().max()
        if life_fraction_shift > _MAX_LIFE_FRACTION_SHIFT or _has_spikes(readings[name], clusters[name], life_fraction):
            continue
        other_columns = readings.drop(columns=name)[subdivided.notna()]
        max_variance = _MAX_RESIDUAL_RATIO * _compute_unexplained_variance(other_columns, regimes) - 1e-6
        if (_compute_unexplained_variance(other_columns, subdivided) < max_variance).any():
            regimes = subdivided
            setting_columns.append(name)
    return regimes, setting_columns


def _has_spikes(values: pd.Series, labels: pd.Series, life_fraction: pd.Series) -> bool:
    """Return whether the clusters are an ordinary sensor and its outliers, beside which it only appears narrow."""
    is_dominant = labels == labels.mode()[0]
    dominant_std = values[is_dominant].std()
    if is_dominant.mean() < _MIN_DOMINANT_FRACTION or not dominant_std > 0:
        return False
    has_wide_cluster = values.groupby(labels).std().max() > _MIN_SPIKE_STD_RATIO * dominant_std
    drift_correlation = values[is_dominant].rank().corr(life_fraction[is_dominant])
    return bool(has_wide_cluster or abs(drift_correlation) > _MIN_DRIFT_CORRELATION)


def _compute_unexplained_variance(readings: pd.DataFrame, regimes: pd.Series) -> pd.Series:
    """Return each column's variance within `regimes`, as a fraction of its total variance."""
    groups = readings.groupby(regimes)
    counts = groups.count()
    return (groups.var(ddof=0) * counts).sum() / (counts.sum() - 1) / readings.var()


def _build_polynomial_powers(discrete_count: int, continuous_count: int) -> torch.Tensor:
    """Return (terms, conditions): the exponents of a polynomial in the continuous conditions, without a constant."""
    condition_count = discrete_count + continuous_count
    max_degree = 3 if continuous_count <= _MAX_CUBIC_CONDITION_COUNT else 2
    powers = [
        np.bincount(term, minlength=condition_count)
        for degree in range(1, max_degree + 1)
        for term in combinations_with_replacement(range(discrete_count, condition_count), degree)
    ]
    return torch.tensor(np.reshape(powers, (len(powers), condition_count)), dtype=torch.float64)
