"""The network of `history_rnn`, which predicts at every step of a history in one pass."""

import torch
from torch import Tensor, nn

TIME_INPUT_COUNT = 3  # returned by `encode_time_inputs`
_MAX_NORMALIZED_AGE = 5
_MAX_MIXED_FEATURE_COUNT = 8
# These offsets make an untrained network predict about half the time scale, with a scale of about 0.2.
_LOCATION_OFFSET = 0.7
_SCALE_OFFSET = 1.5
_MIN_SCALE = 0.01


class HistoryNetwork(nn.Module):
    """A causal LSTM that outputs a normal distribution of the log-transformed remaining life at every step.

    Its inputs are each feature's change from the unit's baseline, the baseline itself, and the current and the entry
    age. The entry age tells the network whether the baseline is that of a new unit.

    Args:
        feature_count: The number of features per step.
        hidden_size: The width of the LSTM and of the head.
        baseline_step_count: The number of initial steps whose running mean is the baseline.
    """

    def __init__(self, feature_count: int, hidden_size: int, baseline_step_count: int) -> None:
        super().__init__()
        self.baseline_step_count = baseline_step_count
        mixed_count = min(feature_count + 3, _MAX_MIXED_FEATURE_COUNT)
        self.mix = nn.Linear(feature_count, 2 * mixed_count, bias=False)  # two projections: of changes and of levels
        input_size = 4 * mixed_count + TIME_INPUT_COUNT
        self.lstm = nn.LSTM(input_size, hidden_size, batch_first=True)
        self.head = nn.Sequential(
            nn.Linear(hidden_size + input_size, hidden_size), nn.SiLU(), nn.Linear(hidden_size, 2)
        )

    def forward(self, features: Tensor, age: Tensor) -> tuple[Tensor, Tensor]:
        """Map `features` (units, steps, features) and `age` (units, steps) to the location and scale (units, steps)."""
        inputs = self.build_inputs(features, age)
        location, raw_scale = self.head(torch.cat([self.lstm(inputs)[0], inputs], -1)).unbind(-1)
        return location - _LOCATION_OFFSET, nn.functional.softplus(raw_scale - _SCALE_OFFSET) + _MIN_SCALE

    def build_inputs(self, features: Tensor, age: Tensor) -> Tensor:
        """Return the LSTM's inputs (units, steps, inputs) for the arguments of `forward`."""
        baseline_steps = self.baseline_step_count
        step_count = torch.ones_like(age).cumsum(1)[..., None]
        cumulative_sums = features.cumsum(1)
        baseline = (features * (step_count <= baseline_steps)).cumsum(1) / step_count.clamp(max=baseline_steps)
        moving_averages = [
            (cumulative_sums - _shift_steps(cumulative_sums, window)) / step_count.clamp(max=window)
            for window in (max(baseline_steps // 3, 1), baseline_steps)
        ]
        change_projection, level_projection = self.mix.weight.T.chunk(2, 1)
        changes = [(values - baseline) @ change_projection for values in (features, *moving_averages)]
        time_inputs = encode_time_inputs(age, age[:, :1].expand_as(age), step_count[..., 0] / baseline_steps)
        return torch.cat([*changes, baseline @ level_projection, time_inputs], -1)


def encode_time_inputs(age: Tensor, entry_age: Tensor, baseline_fraction: Tensor) -> Tensor:
    """Stack the normalized ages and the observed fraction of the baseline period on a new last axis, at unit scale."""
    return torch.stack(
        [
            2 * age.clamp(max=_MAX_NORMALIZED_AGE) - 1,
            2 * entry_age.clamp(max=_MAX_NORMALIZED_AGE),
            baseline_fraction.clamp(max=1),
        ],
        -1,
    )


def _shift_steps(values: Tensor, step_count: int) -> Tensor:
    return nn.functional.pad(values, (0, 0, step_count, 0))[:, :-step_count]
