"""Causal operations within each unit's rows, vectorized over units and traceable to ONNX."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import torch
from torch import Tensor

from rul.core.fleet import Fleet


@dataclass(frozen=True)
class RowIndex:
    """The grouping of consecutive rows into units. The methods take and return tensors of shape (rows, columns).

    Attributes:
        index: (rows,) 0, 1, 2, ...
        first_row: (rows,) The index of the first row of each row's unit.
    """

    index: Tensor
    first_row: Tensor

    @classmethod
    def from_fleet(cls, fleet: Fleet) -> Self:
        return cls(torch.arange(len(fleet.age)), torch.from_numpy(fleet.first_row[fleet.unit_index]))

    def get_previous(self, values: Tensor) -> Tensor:
        """Return `values` in the previous row. A unit's first row is its own predecessor."""
        return values[(self.index - 1).maximum(self.first_row)]

    def is_repeated(self, values: Tensor) -> Tensor:
        """Return whether each of `values` equals that of the previous row. It is False in a unit's first row."""
        return (values == self.get_previous(values)) & (self.index > self.first_row)[:, None]

    def count_cumulative(self, flags: Tensor) -> Tensor:
        """Return the number of true `flags` in the unit up to and including each row."""
        if torch.jit.is_tracing():
            totals = flags.long().cumsum(0)
        else:  # NumPy accumulates over many columns several times faster
            totals = torch.from_numpy(flags.numpy().cumsum(0, np.int32))
        return totals - (totals - flags.to(totals.dtype))[self.first_row]

    def find_latest(self, flags: Tensor) -> Tensor:
        """Return the index of the unit's latest row with a true flag, or `first_row` - 1 if there is none."""
        not_found = self.first_row[:, None] - 1
        if not torch.jit.is_tracing():
            flagged_rows = np.where(flags.numpy(), self.index.numpy()[:, None], not_found.numpy())
            return torch.from_numpy(np.maximum.accumulate(flagged_rows, out=flagged_rows))
        # ONNX has no cumulative maximum. List the flagged rows column by column, and index that by the flag count.
        flag_count = flags.long().cumsum(0)
        packed_rows = torch.cat([not_found[:1, 0], (self.index[:, None] * flags).T[flags.T]])
        packed_index = flag_count + flag_count[-1].cumsum(0) - flag_count[-1]
        return torch.where(flag_count > 0, packed_rows[packed_index], not_found).maximum(not_found)

    def count_consecutive(self, flags: Tensor) -> Tensor:
        """Return the length of the unit's run of true `flags` that ends at each row."""
        return self.index[:, None] - self.find_latest(~flags)

    def fill_forward(self, values: Tensor, is_valid: Tensor, default: Tensor) -> Tensor:
        """Return the unit's latest of `values` for which `is_valid`, or `default` before the first."""
        latest = self.find_latest(is_valid)
        return torch.where(latest >= self.first_row[:, None], values.gather(0, latest.clamp(min=0)), default)
