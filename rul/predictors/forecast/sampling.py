"""The quasi-random samples from which a forecast is made, and their quantiles."""

import numpy as np
import torch
from torch import Tensor

from rul.core.prediction import QUANTILE_LEVELS

SAMPLE_COUNT = 256  # a Sobol sequence needs a power of two


def sample_sobol_normals(step_count: int) -> Tensor:
    """Return fixed standard normal samples (SAMPLE_COUNT, step_count). The second half is antithetic to the first."""
    sobol = torch.quasirandom.SobolEngine(step_count, scramble=True, seed=0)
    first_half = torch.special.ndtri(sobol.draw(SAMPLE_COUNT // 2).clamp(1e-4, 1 - 1e-4))
    return torch.cat([first_half, -first_half])


def sample_random_walk(latent: Tensor) -> Tensor:
    """Turn standard normal `latent` (..., steps) into a random walk plus noise, with unit variance at each step."""
    steps = torch.arange(1, latent.shape[-1] + 1, device=latent.device)
    return (latent.cumsum(-1) + latent) / (steps + 3).sqrt()


def compute_sample_quantiles(samples: Tensor) -> Tensor:
    """Return the quantiles (origins, steps, levels) of `samples` (origins, SAMPLE_COUNT, steps)."""
    # Sorting once is several times faster than torch.quantile.
    ordered = torch.from_numpy(np.sort(samples.mT.contiguous().numpy()))
    ranks = (torch.tensor(QUANTILE_LEVELS).float() * SAMPLE_COUNT - 0.5).clamp(0, SAMPLE_COUNT - 1)
    return torch.lerp(ordered[..., ranks.floor().long()], ordered[..., ranks.ceil().long()], ranks.frac())
