"""Comparison of a ranking with an earlier output of `rul predict`."""

from pathlib import Path

import numpy as np
import pandas as pd

from rul.core.array_types import FloatArray
from rul.core.errors import InputError
from rul.core.io.results import read_csv
from rul.core.unit_issues import TableIssueCode
from rul.decisions.ranking import PROBABILITY_DECIMALS, FleetRiskRanking


def compare_rankings(ranking: FleetRiskRanking, earlier: pd.DataFrame | str | Path) -> tuple[pd.DataFrame, list[str]]:
    """Compare the probabilities of failure with the earlier ones, at the earlier horizon.

    Args:
        ranking: The current ranking.
        earlier: The earlier ranking, its predictions.csv, or the directory of that file.

    Returns:
        `ranking.table` with the columns `earlier_rank`, `earlier_chance` and `change`; and the names of the units
        that only the earlier table ranks.

    Raises:
        InputError: If `earlier` is not a ranking.
    """
    table = ranking.table
    earlier_table = _load_ranking(earlier)
    keys = [name for name in ("unit", "part") if name in table]
    if missing := [name for name in (*keys, "failure_chance", "horizon") if name not in earlier_table]:
        raise InputError(f'The earlier ranking has no column "{missing[0]}". Give the output of `rul predict`.')
    earlier_table = earlier_table.astype(dict.fromkeys(keys, str)).drop_duplicates(keys).set_index(keys)
    try:
        earlier_probabilities = _parse_numbers(earlier_table.failure_chance)
        earlier_horizon = float(earlier_table.horizon.iloc[0])
        earlier_ranks = _get_ranks(earlier_table)
    except (ValueError, IndexError):
        raise InputError("The earlier ranking has no numbers for rank, failure_chance and horizon.") from None
    current_keys = table.astype(dict.fromkeys(keys, str)).set_index(keys).index
    earlier_indices = earlier_table.index.get_indexer(current_keys)
    is_new = earlier_indices < 0
    earlier_probability = np.where(is_new, np.nan, earlier_probabilities[earlier_indices])
    probability = ranking.compute_failure_probability(ranking.model.resolve_horizon(earlier_horizon))[table.index]
    change = np.where(table.failure_chance.isna(), np.nan, probability - earlier_probability)
    table = table.assign(
        earlier_rank=pd.array(np.where(is_new, np.nan, earlier_ranks[earlier_indices]), "Int64"),
        earlier_chance=earlier_probability,
        change=change.round(PROBABILITY_DECIMALS),
    )
    removed_keys = earlier_table.index[~np.isnan(earlier_ranks)].difference(current_keys[table["rank"].notna()])
    return table, [" ".join(np.ravel(key)) for key in removed_keys]


def _parse_numbers(column: pd.Series) -> FloatArray:
    return pd.to_numeric(column).to_numpy(float, na_value=np.nan)


def _get_ranks(table: pd.DataFrame) -> FloatArray:
    """Return the column `rank`. A table without it marks its failed units only in `warning`."""
    if "rank" in table:
        return _parse_numbers(table["rank"])
    warnings = table.get("warning", pd.Series("", table.index)).astype(str)
    has_failed = warnings.str.contains(TableIssueCode.FAILED.value)
    probabilities = pd.Series(_parse_numbers(table.failure_chance), table.index).mask(has_failed)
    return probabilities.rank(method="first", ascending=False).to_numpy()


def _load_ranking(source: pd.DataFrame | str | Path) -> pd.DataFrame:
    if isinstance(source, pd.DataFrame):
        return source
    path = Path(source).expanduser()
    return read_csv(path / "predictions.csv" if path.is_dir() else path)
