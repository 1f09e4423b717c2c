"""The predictor of `history_rnn`: recurrent networks that read a unit's whole history."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from rul.core.prediction import LOWER_INDEX, MEDIAN_INDEX, QUANTILE_WEIGHTS
from rul.nn.history import HistoryNetwork
from rul.predictors.base import NetworkFactory
from rul.predictors.features.sequences import FeatureSequences
from rul.predictors.life.ensemble import EnsembleOptions, EnsemblePredictor

_BATCH_STEP_COUNT = 30_000  # bounds the memory
_LENGTH_BUCKET_STEP_COUNT = 300  # histories are padded together if log(1 + length / this) has the same integer part


class HistoryPredictor(EnsemblePredictor):
    """Each member gives the location and scale of the uncapped log life at every step."""

    kind = "history_rnn"
    options_class = EnsembleOptions
    has_capped_targets = False
    supports_onnx_export = True

    def build_member(self, network: NetworkFactory | None) -> nn.Module:
        feature_count = self.preprocessor.feature_count
        if network:
            return network(feature_count)
        return HistoryNetwork(feature_count, self.options.hidden, self.preprocessor.baseline_step_count)

    def compute_moments(
        self, histories: FeatureSequences, steps: Tensor, members: Sequence[nn.Module], is_approximate: bool
    ) -> Tensor:
        moments = histories.age.new_empty(3, len(histories.age))
        lengths, order = histories.lengths.sort()
        batch_labels = lengths.cumsum(0) // _BATCH_STEP_COUNT + (lengths / _LENGTH_BUCKET_STEP_COUNT).log1p().long()
        for units in order.split(batch_labels.unique(return_counts=True)[1].tolist()):
            indices, is_valid = histories.pad_step_indices(units)
            pooled = pool_member_outputs(members, histories.features[indices], histories.age[indices])
            moments[:, indices[is_valid]] = pooled[:, is_valid]
        return moments[:, steps]

    def select_point(self, estimated_life: Tensor, quantiles: Tensor) -> Tensor:
        """Return the median or, where the interval reaches below data.cap, the mean of the capped life."""
        median = quantiles[:, MEDIAN_INDEX]
        cap = self.data.cap
        if cap is None:
            return median
        capped_mean = quantiles.clamp(max=cap) @ torch.tensor(QUANTILE_WEIGHTS).float()
        return torch.where(quantiles[:, LOWER_INDEX] < cap, super().select_point(capped_mean, quantiles), median)


def pool_member_outputs(members: Sequence[nn.Module], features: Tensor, age: Tensor) -> Tensor:
    """Run `members` on `features` (units, steps, features) and `age` (units, steps).

    Returns:
        (3, units, steps): the mean location, and the aleatoric and epistemic standard deviations.
    """
    locations, scales = torch.stack([torch.stack(member(features, age)) for member in members], 1)
    location = locations.mean(0)
    return torch.stack([location, scales.square().mean(0).sqrt(), (locations - location).square().mean(0).sqrt()])
