"""Forecasts from many origins, labeled with their units and times."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from rul.core.array_types import FloatArray, IntArray
from rul.core.fleet import Fleet
from rul.core.prediction import Prediction

_TIME_DECIMALS = 9  # removes floating-point noise from the times that are written


@dataclass(frozen=True, eq=False)
class ForecastTable:
    """A forecast for each origin and step, beside the value that was observed."""

    units: NDArray[np.str_]  # (origins,)
    origin_times: NDArray[Any]  # (origins,) snapshot numbers, or times as the input table gives them
    current_values: FloatArray  # (origins,)
    steps: IntArray  # (steps,)
    prediction: Prediction  # (origins, steps)
    observed: FloatArray  # (origins, steps), NaN where unknown or not to be scored
    lead_times: FloatArray | None = None  # (origins, steps) in the input table's time unit
    target_times: NDArray[Any] | None = None  # (origins, steps) origin time plus lead time

    @classmethod
    def from_fleet_rows(
        cls,
        fleet: Fleet,
        origins: IntArray,
        current_values: FloatArray,
        lead_times: FloatArray,
        prediction: Prediction,
        observed: FloatArray,
    ) -> Self:
        """Label the forecasts from the rows `origins` of `fleet` with the machine names and times of its table."""
        origin_times: NDArray[Any] = fleet.time[origins]
        if fleet.timestamps is None:
            target_times = (origin_times[:, None] + lead_times).round(_TIME_DECIMALS)
        else:
            target_times = origin_times[:, None] + fleet.to_timedelta(lead_times)
        return cls(
            units=fleet.machines[fleet.unit_index[origins]],
            origin_times=origin_times,
            current_values=current_values,
            steps=np.arange(lead_times.shape[1]) + 1,
            prediction=prediction,
            observed=observed,
            lead_times=lead_times.round(_TIME_DECIMALS),
            target_times=target_times,
        )

    def to_frame(self, include_unobserved: bool = False) -> pd.DataFrame:
        """Return the rows of predictions.csv: those with an observed value, or all with `include_unobserved`."""
        cells = (np.isfinite(self.observed) | include_unobserved).nonzero()
        origin_indices, step_indices = cells
        lower, upper = self.prediction[cells].compute_interval()
        columns: dict[str, Any] = {
            "unit": self.units[origin_indices],
            "origin": self.origin_times[origin_indices],
            "step": self.steps[step_indices],
        }
        if self.lead_times is not None and self.target_times is not None:
            columns |= {"ahead": self.lead_times[cells], "time": self.target_times[cells]}
        columns |= {"forecast": self.prediction.point[cells], "lower": lower, "upper": upper}
        columns |= {"truth": self.observed[cells], "current": self.current_values[origin_indices]}
        return pd.DataFrame(columns)
