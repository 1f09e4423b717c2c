"""Scoring of per-row predictions under the protocols `last` and `all`."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import NOMINAL_COVERAGE, Prediction
from rul.core.survival.kaplan_meier import compute_censoring_weights
from rul.evaluation.metrics.interval_outcomes import LifeBounds
from rul.evaluation.metrics.scores import compute_scores

_BAND_START_FRACTIONS = {"short": 0, "middle": 0.2, "long": 0.6, "beyond": 1}  # of the cap or a typical lifetime
_LIFETIME_ROW_COUNT = 2  # of a unit from a table of lifetimes: its entry and its end
_BOOTSTRAP_SAMPLE_COUNT = 500  # puts about 12 samples beyond each confidence bound


@dataclass(frozen=True, eq=False)
class FleetScorer:
    """Predictions for every row of a fleet, with the true remaining life.

    Attributes:
        fleet: The scored units, with imputed ages for interval-censored failures.
        prediction: The remaining life at every row.
        cap: The upper limit that is applied to both the truth and the prediction.
        unscored_row_count: The number of initial rows of each unit that the protocol `all` skips.
    """

    fleet: Fleet
    prediction: Prediction
    cap: float | None
    unscored_row_count: int = 0

    @cached_property
    def capped_prediction(self) -> Prediction:
        return self.prediction.apply_cap(self.cap)

    @cached_property
    def true_life(self) -> FloatArray:
        """(rows,): the capped time until failure or censoring."""
        return self.fleet.remaining_life.clip(max=self.cap or np.inf)

    @cached_property
    def weights(self) -> FloatArray:
        """(rows,): inverse-probability-of-censoring weights times counts; 0 where `true_life` is censored."""
        return compute_censoring_weights(self.fleet, self.cap) * self.fleet.unit_counts[self.fleet.unit_index]

    @cached_property
    def rows_by_protocol(self) -> dict[str, IntArray]:
        """The row indices of `last`, each unit's last row as in the C-MAPSS literature, and of `all`."""
        fleet = self.fleet
        is_scored = fleet.row_in_unit >= self.unscored_row_count
        if not fleet.sensors and fleet.lengths.max() <= _LIFETIME_ROW_COUNT:
            is_scored &= fleet.remaining_life > 0  # the last row of a lifetime is its outcome, and predicts nothing
        return {"last": fleet.last_row, "all": np.flatnonzero(is_scored)}

    def score_rows(self, row_indices: IntArray, *names: str) -> dict[str, float]:
        """Return the metrics in `names`, by default all, over `row_indices`."""
        prediction = self.capped_prediction[row_indices]
        weights = self.weights[row_indices]
        scores = compute_scores(prediction, self.true_life[row_indices], weights, *names)
        if self.fleet.failure_bounds is not None and "coverage" in scores and weights.any():
            coverage = self._compute_row_coverage(row_indices, NOMINAL_COVERAGE)
            scores["coverage"] = float(np.average(coverage, weights=weights))
        return scores

    def score_protocols(self, *names: str) -> dict[str, dict[str, float]]:
        """Return the metrics in `names`, by default all, for each protocol."""
        return {protocol: self.score_rows(rows, *names) for protocol, rows in self.rows_by_protocol.items()}

    def score_life_bands(self, time_scale: float) -> dict[str, dict[str, float]]:
        """Score `all` by band of true life, since the many rows at the cap can hide poor coverage near failure.

        The band edges are fractions of the cap or, without one, of `time_scale`.
        """
        edges = [fraction * (self.cap or time_scale) for fraction in _BAND_START_FRACTIONS.values()]
        row_indices = self.rows_by_protocol["all"]
        true_life = self.true_life[row_indices]
        scores_by_band = {}
        for name, (start, end) in zip(_BAND_START_FRACTIONS, pairwise([*edges, np.inf]), strict=True):
            band_rows = row_indices[(start <= true_life) & (true_life < end)]
            scores = self.score_rows(band_rows, "rmse", "coverage", "width")
            scores_by_band[name] = scores | {"from": start, "below": end}
        return scores_by_band

    def compute_coverage_curve(self, nominal_levels: FloatArray) -> FloatArray:
        """Return the observed coverage at each of `nominal_levels`, over the rows whose true life is below the cap."""
        row_indices = self.rows_by_protocol["all"]
        row_indices = row_indices[self.true_life[row_indices] < (self.cap or np.inf)]
        weights = self.weights[row_indices]
        coverage = np.array([self._compute_row_coverage(row_indices, level) for level in nominal_levels])
        return coverage @ weights / (weights.sum() or np.nan)

    def bootstrap_confidence_intervals(self) -> dict[str, list[float]]:
        """Return 95% confidence intervals of the RMSE and coverage of `all`, by resampling units; {} for one unit."""
        row_indices = self.rows_by_protocol["all"]
        squared_errors = (self.capped_prediction.point[row_indices] - self.true_life[row_indices]) ** 2
        terms = (squared_errors, self._compute_row_coverage(row_indices, NOMINAL_COVERAGE), 1)
        unit_indices = self.fleet.unit_index[row_indices]
        unit_sums = np.array([np.bincount(unit_indices, self.weights[row_indices] * term) for term in terms])
        unit_sums = unit_sums[:, unit_sums[-1] > 0]
        unit_count = unit_sums.shape[1]
        if unit_count < 2:
            return {}
        samples = np.random.default_rng(0).integers(unit_count, size=(_BOOTSTRAP_SAMPLE_COUNT, unit_count))
        squared_error_sum, covered_weight, total_weight = unit_sums[:, samples].sum(-1)
        statistics = {"rmse": np.sqrt(squared_error_sum / total_weight), "coverage": covered_weight / total_weight}
        return {name: np.quantile(values, [0.025, 0.975]).tolist() for name, values in statistics.items()}

    def _compute_row_coverage(self, row_indices: IntArray, nominal_level: float) -> FloatArray:
        """Return 1 where the interval covers the life, else 0. An interval-censored life gives a probability."""
        prediction = self.capped_prediction[row_indices]
        lower, upper = prediction.compute_interval(nominal_level)
        true_life = self.true_life[row_indices].astype(upper.dtype)  # rounded as the bounds are
        tail = (1 - nominal_level) / 2
        is_covered = (lower <= true_life) & (true_life <= upper)
        return LifeBounds.from_rows(self.fleet, row_indices).compute_fractions(prediction, tail, 1 - tail, is_covered)
