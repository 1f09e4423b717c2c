"""Simulation of a replacement policy on recorded histories."""

from typing import Any, Self

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat, model_validator

from rul.core.array_types import BoolArray, FloatArray
from rul.core.fleet import Fleet
from rul.core.prediction import QUANTILE_LEVELS, Prediction
from rul.core.settings import RiskLevel, Settings
from rul.core.survival.weibull import WeibullDistribution

_CANDIDATE_AGE_COUNT = 500  # quantiles of the failure ages that are tried as the fixed replacement age
_DEFAULT_RISK_RANGE = (0.001, 0.5)  # from the far tail of a prediction to its median


class ReplacementPolicy(Settings):
    """Order a replacement once the probability of failure before the next decision takes effect reaches `risk`.

    Attributes:
        failure_cost: Cost of an unplanned failure. Without it, no policy is simulated.
        change_cost: Cost of a planned replacement.
        risk: The probability threshold. By default, the break-even value for the two costs.
        lead_time: Time from the order to the replacement.
    """

    config_name = "evaluate"

    failure_cost: PositiveFloat | None
    change_cost: PositiveFloat
    risk: RiskLevel | None
    lead_time: NonNegativeFloat

    @model_validator(mode="after")
    def _require_failure_cost(self) -> Self:
        if not self.failure_cost and (names := self.list_non_default_options()):
            raise ValueError(f"{names[0]} does nothing without failure_cost=..., which simulates a replacement policy.")
        return self

    def simulate_costs(
        self, fleet: Fleet, prediction: Prediction, decision_interval: float, lifetime: WeibullDistribution
    ) -> dict[str, Any]:
        """Return the costs of this policy ("model"), of the best fixed replacement age, and of running to failure.

        Args:
            fleet: The recorded histories.
            prediction: The remaining life at every row of `fleet`.
            decision_interval: Time between two rows of a unit.
            lifetime: The lifetime distribution of a new unit.
        """
        risk = self.risk or self._compute_break_even_risk(decision_interval / lifetime.median)
        is_due = prediction.compute_quantile(risk) <= decision_interval + self.lead_time
        if not self.risk:
            is_due &= self._is_replacement_worthwhile(fleet, prediction, lifetime)
        order_age = np.minimum.reduceat(np.where(is_due, fleet.age, np.inf), fleet.first_row)
        model_costs = self._compute_costs(fleet, order_age + self.lead_time, decision_interval)
        # In hindsight, the best fixed age is just below one of the failure ages.
        levels = np.linspace(0, 1, _CANDIDATE_AGE_COUNT)
        candidate_ages = np.unique(np.quantile(fleet.end_age[fleet.failed], levels, method="lower")) * (1 - 1e-9)
        fixed_age_costs = [
            self._compute_costs(fleet, np.full(len(fleet), age), decision_interval) | {"age": age}
            for age in [*candidate_ages, np.inf]
        ]
        best_costs = min(fixed_age_costs, key=lambda costs: costs["cost_rate"])
        saving = 1 - model_costs["cost_rate"] / best_costs["cost_rate"]
        return {
            "model": model_costs | {"saving": saving, "risk": risk},
            "fixed_age": best_costs,
            "run_to_failure": fixed_age_costs[-1],
        }

    def _compute_break_even_risk(self, lifetime_fraction: float) -> float:
        """Return the risk at which waiting for `lifetime_fraction` of a lifetime costs as much as it saves."""
        extra_cost = max((self.failure_cost or 0) - self.change_cost, 1e-12)
        return float(np.clip(lifetime_fraction * self.change_cost / extra_cost, *_DEFAULT_RISK_RANGE))

    def _is_replacement_worthwhile(
        self, fleet: Fleet, prediction: Prediction, lifetime: WeibullDistribution
    ) -> BoolArray:
        """Return for each row whether the risk in excess of a new unit's costs more than a replacement."""
        new_unit_probability = -np.expm1(-lifetime.compute_cumulative_hazard(prediction.quantiles))
        excess_probability = (QUANTILE_LEVELS - new_unit_probability) * (prediction.quantiles <= fleet.end_age.max())
        return excess_probability.max(1) * (self.failure_cost or 0) > self.change_cost

    def _compute_costs(self, fleet: Fleet, replacement_age: FloatArray, decision_interval: float) -> dict[str, float]:
        """Count service time from each unit's entry. A unit that is due before its entry is replaced at once."""
        first_age = fleet.age[fleet.first_row]
        entry_age = first_age * (first_age > decision_interval * (1 + 1e-6))  # 0 if observed from new
        is_replaced = replacement_age < fleet.end_age
        exit_age = np.clip(replacement_age, entry_age, fleet.end_age)
        counts = fleet.unit_counts
        failure_count = counts[fleet.failed & ~is_replaced].sum()
        change_count = counts[is_replaced].sum()
        total_cost = failure_count * (self.failure_cost or 0) + change_count * self.change_cost
        service_time = np.maximum(exit_age - entry_age, decision_interval * is_replaced) @ counts
        return {
            "units": int(counts.sum()),
            "changes": int(change_count),
            "failures": int(failure_count),
            "unused_life": float(np.average((fleet.end_age - exit_age)[fleet.failed], weights=counts[fleet.failed])),
            "cost_rate": float(total_cost / service_time),
        }
