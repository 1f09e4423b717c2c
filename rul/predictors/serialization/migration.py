"""Conversion of the content of a model file from earlier formats to the current one.

Each step reads the keys of one format and writes those of the next, so the old key names appear here as strings.
"""

from typing import Any

import torch
from torch import Tensor

from rul.core.survival.follow_up import FollowUpSummary
from rul.core.survival.weibull import WeibullDistribution
from rul.core.survival.weibull_regression import WeibullPosterior, WeibullRegression
from rul.predictors.serialization.forecast_migration import migrate_forecast_content
from rul.predictors.serialization.renamed_keys import METADATA_KEYS, rename_keys, rename_weight_keys

FORMAT_VERSION = 3
_FORMAT_1_RANGE_MARGIN = 0.4  # of the training range, which format 1 had added at each end

Content = dict[str, Any]


def migrate_content(content: Content) -> Content:
    """Return `content` in the current format, with the keys `format`, `kind`, `options`, `metadata` and `weights`.

    The metadata is under `facts` in format 1, and under `record` in format 2.

    Raises:
        KeyError: If `content` lacks a key of its format. Wrong values may raise other built-in errors.
    """
    if content["format"] == 1:
        content = _migrate_format_1(content)
    if content["format"] == 2:
        content = _migrate_format_2(content)
    return content


def _migrate_format_2(content: Content) -> Content:
    """Rename the keys, and gather the ranges of the training data in a `TrainingDomain`."""
    metadata = content["record"]
    if "envelope" in metadata and "law" not in metadata:
        metadata = _add_age_only_baseline(metadata)
    renamed = {
        "format": 3,
        "kind": content["kind"],
        "options": content["options"],
        "metadata": _add_training_domain(rename_keys(metadata, METADATA_KEYS)),
        "weights": rename_weight_keys(content["weights"]),
    }
    return migrate_forecast_content(renamed)


def _add_training_domain(metadata: Content) -> Content:
    metadata = dict(metadata)
    if "sensor_statistics" in metadata:
        statistics = metadata.pop("sensor_statistics")
        metadata["training_domain"] = {
            "max_age": statistics.pop("max_age"),
            "plausible_range": statistics.pop("plausible_range").tolist(),
            "sensor_statistics": statistics,
        }
    elif "column_statistics" in metadata:
        statistics = metadata.pop("column_statistics")
        metadata["training_domain"] = {
            "max_age": metadata["follow_up"]["max_age"],
            "plausible_range": statistics.pop("plausible_range"),
            "column_statistics": statistics,
        }
    if metadata.get("network"):
        metadata["network"] = _add_training_domain(metadata["network"])
    return metadata


def _add_age_only_baseline(metadata: Content) -> Content:
    """Networks of format 1 and of early format 2 stored only a point estimate of the Weibull, and no follow-up."""
    preprocessor = metadata["preprocessor"]
    follow_up = FollowUpSummary(
        time_step=preprocessor["step"],
        is_regularly_sampled=True,
        max_age=metadata["envelope"]["oldest"],
        time_scale=preprocessor["life"],
        is_heavily_censored=False,
    )
    posterior = WeibullPosterior.from_point_estimate(WeibullDistribution(*metadata["weibull"]), metadata["failures"])
    return metadata | {"watch": follow_up, "law": WeibullRegression([], {"": posterior})}


def _migrate_format_1(content: Content) -> Content:
    """Convert the hashes of the training units to a unit index, and estimate the missing sensor statistics."""
    metadata = dict(content["facts"])
    options = content["options"]
    if "envelope" in metadata:
        index_by_hash = {digest: index for index, digest in enumerate(metadata["seen"])}
        metadata["envelope"] = _estimate_sensor_statistics(metadata)
        metadata["roster"] = {"hashes": metadata["seen"], "columns": metadata["layout"]["columns"]}
        metadata["held_out"] = [[index_by_hash[digest] for digest in digests] for digests in metadata["held_out"]]
    else:
        member_by_hash = metadata.get("split", metadata)["marks"]
        metadata["roster"] = {"hashes": list(member_by_hash)}
        metadata["kept_from"] = list(member_by_hash.values())
    if content["kind"] == "bigru_ivbi":
        options = options | {"bayesian": True, "dropout": 0.0}
    return content | {"format": 2, "options": options, "record": metadata}


def _estimate_sensor_statistics(metadata: Content) -> Content:
    """Return format 2's statistics from format 1's, which had only the range of each sensor."""
    statistics = metadata["envelope"]
    baseline_mean = metadata["preprocessor"]["healthy"]
    low, high, flatline_row_limit, missing_row_limit, max_condition_distance = (
        torch.tensor(statistics[key], dtype=torch.float64) for key in ("low", "high", "stuck", "silent", "reach")
    )
    training_width = (high - low) / (1 + 2 * _FORMAT_1_RANGE_MARGIN)
    range_margin = _FORMAT_1_RANGE_MARGIN * training_width
    # (2, sensors): from the healthy level to each end of the training range. Degradation leads to the further end.
    extents = torch.stack([baseline_mean - low, high - baseline_mean]) - range_margin
    baseline_std = (extents.amin(0) / 3).clamp(min=0.01)
    direction = extents > 1.5 * extents.flip(0)
    inset = torch.where(direction | ~direction.any(0), 0, (range_margin - 2.5 * baseline_std).clamp(min=0))
    return statistics | {
        "span": _estimate_plausible_range(metadata, low, high),
        "low": low,
        "high": high,
        "floor": low + inset[0],
        "ceiling": high - inset[1],
        "wears": direction,
        "travel": 0.7 * (extents[1] - extents[0]),
        "scatter": baseline_std,
        "faintest": torch.zeros_like(extents),
        "stuck": flatline_row_limit.long(),
        "silent": (missing_row_limit.long() - 4) // 2,
        "reach": max_condition_distance,
        # These values switch off the checks for which format 1 has no data.
        "first": extents * torch.nan,
        "recovery": torch.inf,
        "first_wear": (0.0, torch.inf),
    }


def _estimate_plausible_range(metadata: Content, scaled_low: Tensor, scaled_high: Tensor) -> Tensor:
    """Return (5, columns), unscaled and over all regimes. It is unbounded if continuous conditions move the sensors."""
    preprocessor = metadata["preprocessor"]
    unbounded = torch.tensor([-torch.inf, torch.inf, -torch.inf, torch.inf, 0], dtype=torch.float64)
    limits = unbounded[:, None].repeat(1, len(metadata["layout"]["columns"]))
    if not len(preprocessor["slopes"]):
        low = (scaled_low * preprocessor["scale"] + preprocessor["offset"]).amin(0)
        high = (scaled_high * preprocessor["scale"] + preprocessor["offset"]).amax(0)
        outlier_margin = 8 * (high - low)
        standstill_threshold = 0.1 * low.clamp(min=0)
        limits[:, preprocessor["sensors"]] = torch.stack(
            [low, high, low - outlier_margin, high + outlier_margin, standstill_threshold]
        )
    return limits
