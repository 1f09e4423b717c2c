"""The result of an evaluation, for every task."""

from dataclasses import dataclass, field
from typing import Any, Generic, Protocol, TypeVar

import pandas as pd

from rul.core.fleet import Dataset
from rul.core.verdict import Verdict
from rul.predictors.base import BasePredictor

_HEADLINE_PROTOCOLS = (
    *("last", "all", "ranking"),  # remaining life
    *("fixed_ages", "late"),  # bearing life
    *("one_step", "horizon", "at_horizon"),  # forecasts
    "validation",
)


class EvaluationDetails(Protocol):
    """What was evaluated. Each task adds the intermediate results that its report plots."""

    @property
    def model(self) -> BasePredictor: ...

    @property
    def dataset(self) -> Dataset: ...


DetailsT = TypeVar("DetailsT", bound=EvaluationDetails)


@dataclass(frozen=True)
class EvaluationResult(Generic[DetailsT]):
    """Metrics and predictions of one model on one data set.

    Attributes:
        metrics: The content of metrics.json.
        predictions: The content of predictions.csv.
        details: The model, the data set and the task's intermediate results.
        notes: How the data differs from the training data.
        verdict: Whether to use the model, if its task has a verdict.
        validated_on: The name of the training data, if that is not the evaluated data.
    """

    metrics: dict[str, Any]
    predictions: pd.DataFrame
    details: DetailsT
    notes: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    validated_on: str | None = None

    @property
    def headline_metrics(self) -> dict[str, float]:
        """The metrics by which runs are compared, keyed by "protocol/name"."""
        return {
            f"{protocol}/{name}": value
            for protocol in _HEADLINE_PROTOCOLS
            for name, value in (self.metrics.get(protocol) or {}).items()
            if name not in ("count", "baseline")
        }
