"""Export of `history_rnn` as one ONNX graph, from raw readings to the remaining life and its prediction interval."""

import io
import json
import warnings
from typing import cast

import torch
from torch import Tensor, nn

from rul.core.errors import InputError
from rul.core.prediction import LOWER_INDEX, UPPER_INDEX
from rul.predictors.base import BasePredictor
from rul.predictors.calibration.location_scale import LogLifeEstimate
from rul.predictors.features.row_index import RowIndex
from rul.predictors.life.history_rnn import HistoryPredictor, pool_member_outputs

_INPUT_NAMES = ["age", "readings"]
_OUTPUT_NAMES = ["rul", "lower", "upper"]
_OPSET_VERSION = 18
_EXAMPLE_ROW_COUNT = 5


class _SingleUnitGraph(nn.Module):
    """Maps one unit's `age` (rows,) and `readings` (rows, columns), sorted by age, to its prediction at each row."""

    def __init__(self, model: HistoryPredictor) -> None:
        super().__init__()
        self.model = model

    def forward(self, age: Tensor, readings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        model = self.model
        preprocessor = model.preprocessor
        all_rows = torch.ones_like(age).long().cumsum(0) - 1  # unlike arange, it is traced with a dynamic length
        row_index = RowIndex(all_rows, all_rows * 0)

        def estimate_at_rows(readings: Tensor, rows: Tensor) -> tuple[LogLifeEstimate, Tensor]:
            step_age, features, step_by_row = preprocessor(age, readings, row_index)
            steps = step_by_row[rows]
            moments = pool_member_outputs(list(model.members), features[None], step_age[None].float())[:, 0]
            location, aleatoric_std, epistemic_std = moments[:, steps]
            entry_age = step_age[:1].float().expand_as(location)
            baseline_fraction = ((steps + 1) / preprocessor.baseline_step_count).clamp(max=1)
            estimate = LogLifeEstimate(location, aleatoric_std, epistemic_std, entry_age, baseline_fraction)
            return estimate, step_age[steps] * preprocessor.time_scale + preprocessor.origin_age

        is_shifted = torch.zeros_like(preprocessor.sensor_indices, dtype=torch.bool)
        validated = model.training_domain.validate_sensors(preprocessor, row_index, age, readings, is_shifted)
        estimated_life, quantiles, _ = model.uncertainty.compute_quantiles(estimate_at_rows, validated, age, all_rows)
        return model.select_point(estimated_life, quantiles), quantiles[:, LOWER_INDEX], quantiles[:, UPPER_INDEX]


def to_onnx(model: BasePredictor) -> bytes:
    """Return the serialized graph of `model`, with its columns and unit of time as metadata properties.

    Raises:
        InputError: If `model` cannot be exported, or the package onnx is not installed.
    """
    if not model.supports_onnx_export:
        raise InputError(
            f"Only history_rnn can be exported, and this is {model.metadata.name}. Train with model=history_rnn."
        )
    model = cast(HistoryPredictor, model)
    if model.uncertainty.has_weibull_tail:
        raise InputError(
            "Most training units were censored, so this model has a Weibull tail, which cannot be exported."
        )
    try:
        import onnx
    except ImportError:
        raise InputError('Exporting needs onnx. In the directory of rul, run: pip install ".[onnx]"') from None

    example_age = torch.arange(_EXAMPLE_ROW_COUNT, dtype=torch.float64) * model.preprocessor.time_step
    example_readings = torch.zeros(_EXAMPLE_ROW_COUNT, len(model.columns), dtype=torch.float64)
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _SingleUnitGraph(model).eval(),
            (example_age, example_readings),
            buffer,  # type: ignore[arg-type]
            input_names=_INPUT_NAMES,
            output_names=_OUTPUT_NAMES,
            dynamic_axes={name: {0: "rows"} for name in _INPUT_NAMES + _OUTPUT_NAMES},
            opset_version=_OPSET_VERSION,
            dynamo=False,  # torch.export would unroll the LSTM over the example's length
        )
    graph = onnx.load_from_string(buffer.getvalue())
    properties = {"columns": model.columns, "time_unit": model.time_unit, "simulated": model.metadata.simulated}
    onnx.helper.set_model_props(graph, {name: json.dumps(value) for name, value in properties.items()})
    return graph.SerializeToString()
