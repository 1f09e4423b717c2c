"""The keys of a model file that format 3 renamed."""

import re
from typing import Any, TypeAlias

# From a key of format 2 to its new name, or to its new name and the table of its value. A table applies to each item
# of a list, and "*" stands for every key of a dictionary whose keys are data. Keys that are not listed stay.
KeyTable: TypeAlias = dict[str, "str | tuple[str, KeyTable]"]

_CALIBRATOR_KEYS: KeyTable = {"rescale": "log_scale", "scores": "standardized_quantiles", "fitted": "is_fitted"}
_TABLE_SCHEMA_KEYS: KeyTable = {
    "attributes": "static_covariates",
    "categories": "category_levels",
    "causes": "has_causes",
    "counted": "code_count_columns",
    "dates": "has_dates",
    "flags": "failure_flags",
    "grid": "grid_step",
    "joined": "joined_columns",
    "levels": "condition_levels",
    "lifetimes": "is_lifetime_table",
    "logged": "has_event_logs",
    "logs": "log_options",
}
_FOLLOW_UP_KEYS: KeyTable = {
    "life": "time_scale",
    "oldest": "max_age",
    "on_schedule": "is_regularly_sampled",
    "outlived": "is_heavily_censored",
    "step": "time_step",
}
_REGRESSION_KEYS: KeyTable = {
    "parts": ("posteriors", {"*": ("*", {"reference": "reference_age", "youngest": "min_entry_age"})}),
}
_UNIT_INDEX_KEYS: KeyTable = {
    "ends": "final_ages",
    "names": "name_hashes",
    "rounding": "rounding_std",
    "times": "sample_times",
    "values": "sample_values",
    "weights": "column_weights",
}
_CONDITION_KEYS: KeyTable = {
    "centre": "center",
    "columns": "column_indices",
    "spread": "scale",
    "stepped": "is_discrete",
}
_PREPROCESSOR_KEYS: KeyTable = {
    "centre": "center",
    "conditions": ("conditions", _CONDITION_KEYS),
    "healthy": "baseline_mean",
    "life": "time_scale",
    "origin": "origin_age",
    "sensors": "sensor_indices",
    "slopes": "condition_coefficients",
    "step": "time_step",
}
_SENSOR_STATISTICS_KEYS: KeyTable = {
    "ceiling": "outlier_high",
    "faintest": "min_peak_magnitude",
    "first": "initial_readings",
    "first_wear": "initial_degradation",
    "floor": "outlier_low",
    "high": "warning_high",
    "low": "warning_low",
    "oldest": "max_age",
    "reach": "max_condition_distance",
    "recovery": "max_recovery",
    "scatter": "baseline_std",
    "silent": "max_missing_run",
    "span": "plausible_range",
    "stuck": "flatline_row_limit",
    "travel": "degradation_range",
    "wears": "degradation_direction",
}
_COLUMN_STATISTICS_KEYS: KeyTable = {
    "healthy": "baseline_levels",
    "high": "warning_high",
    "low": "warning_low",
    "restless": "is_continuous",
    "silent": "max_missing_run",
    "span": "plausible_range",
    "stuck": "flatline_row_limit",
}
_BOOSTER_FEATURE_KEYS: KeyTable = {
    "attributes": "static_covariates",
    "categories": "categorical_covariates",
    "signals": ("signals", {"code": "category_code"}),
    "spans": "decay_times",
    "step": "time_step",
}
_BOOSTER_KEYS: KeyTable = {
    "edges": "bin_edges",
    "features": ("feature_extractor", _BOOSTER_FEATURE_KEYS),
    "trees": "tree_counts",
}
_FOREST_KEYS: KeyTable = {
    "anchors": "target_offset_indices",
    "importance": "column_importance",
    "rights": "right_child_offsets",
    "roots": "root_indices",
    "traits": "split_feature_indices",
    "values": "node_values",
}
_DEGRADATION_FEATURE_KEYS: KeyTable = {
    "fixed": "static_features",
    "healthy": "baseline_levels",
    "life": "time_scale",
    "limit": ("threshold", {"gap": "initial_margin", "spike": "spike_bound"}),
    "oldest": "max_age",
    "spikes": "spike_bounds",
}
_EXTRA_TREES_KEYS: KeyTable = {
    "calibrations": ("calibrator_states", {"*": ("*", _CALIBRATOR_KEYS)}),
    "groves": ("forests", {"*": ("*", _FOREST_KEYS)}),
    "traits": ("feature_extractor", _DEGRADATION_FEATURE_KEYS),
}
_STACK_KEYS: KeyTable = {
    "forest": ("booster", _BOOSTER_KEYS),
    "gains": "skill_scores",
    "laws": ("regressions", {"*": ("*", _REGRESSION_KEYS)}),
    "siblings": ("extra_trees", _EXTRA_TREES_KEYS),
}
_FOLD_KEYS: KeyTable = {
    "coarsest": "max_stride",
    "failure_heights": "failure_log_ratios",
    "failures": "failure_count",
    "level": "failure_rms",
    "life": "typical_life",
    "spread": "log_life_std",
    "worst": "max_features",
}
_SCALER_KEYS: KeyTable = {
    "change": "typical_change",
    "errors": "baseline_errors",
    "fastest": "max_change_rate",
    "high": "max_value",
    "leads": "lead_times",
    "line": "drift_lag_indices",
    "low": "min_value",
    "powers": "error_exponents",
}
METADATA_KEYS: KeyTable = {
    "ancestors": ("ancestor_unit_indices", _UNIT_INDEX_KEYS),
    "blend": ("stack", _STACK_KEYS),
    "censored": "has_censored_units",
    "envelope": ("sensor_statistics", _SENSOR_STATISTICS_KEYS),
    "examples": "example_count",
    "failures": "failure_count",
    "folds": ("folds", _FOLD_KEYS),
    "frame": ("scaler", _SCALER_KEYS),
    "held_out": "held_out_indices",
    "kept_from": "held_out_members",
    "law": ("age_only_baseline", _REGRESSION_KEYS),
    "layout": ("table_schema", _TABLE_SCHEMA_KEYS),
    "oldest": "max_age",
    "outside": "custom_model_spec",
    "preprocessor": ("preprocessor", _PREPROCESSOR_KEYS),
    "ranges": ("column_statistics", _COLUMN_STATISTICS_KEYS),
    "roster": ("unit_index", _UNIT_INDEX_KEYS),
    "side": "direction",
    "source": "source_options",
    "span": "plausible_range",
    "validation": "validation_metrics",
    "watch": ("follow_up", _FOLLOW_UP_KEYS),
}
METADATA_KEYS["network"] = ("network", METADATA_KEYS)  # a stack contains the metadata of its network

# Patterns of whole keys of the state dict, so that they cannot match the weights of a user's network.
_WEIGHT_KEY_PATTERNS = {
    **{rf"((?:network\.)?)calibration\.{old}": rf"\1calibrator.{new}" for old, new in _CALIBRATOR_KEYS.items()},
    r"((?:network\.)?)calibration\.shift": r"\1calibrator.shift",
    r"((?:members\.\d+\.)?spreads\.\w+)\.drawn": r"\1.sample_quantiles",
    r"((?:members\.\d+\.)?spreads\.\w+)\.found": r"\1.error_quantiles",
}


def rename_keys(value: Any, table: KeyTable) -> Any:
    """Return a copy of the nested dictionaries and lists in `value`, with the keys renamed by `table`."""
    if isinstance(value, list):
        return [rename_keys(item, table) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {}
    for key, item in value.items():
        entry = table.get("*") or table.get(key, key)
        if isinstance(entry, tuple):
            name, item_table = entry
            renamed[key if name == "*" else name] = rename_keys(item, item_table)
        else:
            renamed[entry] = item
    return renamed


def rename_weight_keys(weights: dict[str, Any]) -> dict[str, Any]:
    """Return the state dict `weights` of format 2 with the keys of format 3."""
    return {_rename_weight_key(key): value for key, value in weights.items()}


def _rename_weight_key(key: str) -> str:
    for pattern, replacement in _WEIGHT_KEY_PATTERNS.items():
        if match := re.fullmatch(pattern, key):
            return match.expand(replacement)
    return key
