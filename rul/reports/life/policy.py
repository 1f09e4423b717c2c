"""The simulated costs of a replacement policy, as a table and as a section of the evaluation report."""

from typing import Any

import numpy as np
import pandas as pd

from rul.reports.page import Section, format_cell


def build_policy_table(policy_metrics: dict[str, Any], time_unit: str) -> pd.DataFrame:
    """Return a row for each policy in `policy_metrics`, the `policy` entry of metrics.json."""
    best_age = policy_metrics["fixed_age"]["age"]
    row_labels = {
        "model": f"replace at {100 * policy_metrics['model']['risk']:.2g}% risk",
        "fixed_age": f"replace at the best fixed age: {format_cell(best_age) if np.isfinite(best_age) else 'never'}",
        "run_to_failure": "run to failure",
    }
    column_labels = {
        "units": "units",
        "changes": "planned replacements",
        "failures": "failures in service",
        "unused_life": f"mean unused life, {time_unit}",
        "cost_rate": "cost per unit of time",
    }
    table = pd.DataFrame([policy_metrics[name] for name in row_labels], columns=list(column_labels))
    return table.rename(columns=column_labels).set_axis(list(row_labels.values())).reset_index(names="policy")


def build_policy_sections(metrics: dict[str, Any], time_unit: str) -> list[Section]:
    """Return the section on the replacement policy, if `metrics` has one."""
    policy_metrics = metrics.get("policy")
    if not policy_metrics:
        return []
    options = policy_metrics["options"]
    saving = policy_metrics["model"]["saving"]
    text = (
        f"If a failure costs {options['failure_cost']:g} and a planned replacement {options['change_cost']:g}, "
        f"following the model costs {abs(saving):.1%} {'less' if saving >= 0 else 'more'} than replacing at the best "
        "fixed age. That age was optimized on these same held-out units, so its cost is underestimated."
    )
    return [Section("Replacement policy", [text, build_policy_table(policy_metrics, time_unit)])]
