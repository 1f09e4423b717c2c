"""The training table of a forecaster, which needs a signal and no failures."""

from collections.abc import Collection
from typing import ClassVar

from rul.core.errors import InputError
from rul.core.fleet import Fleet
from rul.sources.table.covariates.selection import CovariateSelector
from rul.sources.table.training import Table


class SignalTable(Table):
    """The options of `data=table` for a forecaster. The fleet's only column is `signal`."""

    needs_failures: ClassVar[bool] = False

    def _validate_outcome_options(self, source_options: Collection[str]) -> None:
        if not self.signal:
            raise InputError("A forecaster needs data.signal=COLUMN: the reading to forecast.")
        unused_options = {"conditions": self.conditions, "keep": self.keep, "codes": "codes" in source_options}
        for option, is_given in unused_options.items():
            if is_given:
                raise InputError(f"data.{option} does nothing for a forecaster, which reads only the signal. Omit it.")

    def _select_covariates(self, selector: CovariateSelector, candidate_columns: list[str]) -> Fleet:
        return super()._select_covariates(selector, [str(self.signal)])
