"""The predicted remaining life over each unit's history."""

import pandas as pd

from rul.core.fleet import Fleet
from rul.decisions.limit_state import LimitState
from rul.predictors.life.base import LifePredictor
from rul.predictors.life.prediction_table import build_prediction_table


def predict_curves(model: LifePredictor, fleet: Fleet) -> pd.DataFrame:
    """Return the remaining life at every row of `fleet`. It is 0 past the limit, if `model` knows its direction."""
    schema = model.metadata.table_schema
    prediction = model.predict(fleet)
    if schema.direction:
        prediction = prediction.mix_with_zero(LimitState(fleet, schema).failed_probability)
    return build_prediction_table(fleet, prediction, model.follow_up)
