"""Short labels for runs, made of the options in which they differ."""

import pandas as pd

from rul.workflows.runs.config import INCIDENTAL_KEYS

_NAME_KEYS = ["model.name", "data.name", "tested.name", "index"]  # a label shows their values without the key
_ABSENT = "nan"  # the text of an option that a run does not have


def label_runs(options: pd.DataFrame) -> pd.DataFrame:
    """Return the label of each run in the column `setting`, sorted. Runs that differ only in seed share one.

    `options` is `RunCollection.options`. If it includes evaluations, the result also has the label's parts:
    `model`, `trained_on` and `tested_on`.
    """
    texts = options.drop(columns=["seed", *INCIDENTAL_KEYS], errors="ignore").map(str).replace("None", "null")
    if "tested.name" in texts:
        return _label_evaluations(texts)
    name_keys = [key for key in _NAME_KEYS if key in texts]
    varied_keys = [key for key in name_keys if texts[key].nunique() > 1] + _list_varied_keys(texts, name_keys)
    return _sort_rows(texts[varied_keys or name_keys]).apply(_format_label, axis=1).to_frame("setting")


def _label_evaluations(texts: pd.DataFrame) -> pd.DataFrame:
    test_texts = texts.filter(regex=r"^tested\.")
    evaluation_texts = texts.filter(regex=r"^evaluate\.")
    training_keys = _list_varied_keys(texts.drop(columns=[*test_texts, *evaluation_texts]), ["model.name", "data.name"])
    evaluation_keys = [key for key in evaluation_texts if len(set(evaluation_texts[key]) - {_ABSENT}) > 1]
    keys_by_part = {
        "model": ["model.name", *(key for key in training_keys if not key.startswith("data."))],
        "trained_on": ["data.name", *(key for key in training_keys if key.startswith("data."))],
        "tested_on": ["tested.name", *_list_varied_keys(test_texts, ["tested.name"]), *evaluation_keys],
    }
    texts = _sort_rows(texts[[key for keys in keys_by_part.values() for key in keys]])
    parts = pd.DataFrame({part: texts[keys].apply(_format_label, axis=1) for part, keys in keys_by_part.items()})
    return parts.assign(setting=parts.model + ", trained on " + parts.trained_on + ", tested on " + parts.tested_on)


def _list_varied_keys(texts: pd.DataFrame, name_keys: list[str]) -> list[str]:
    """Return the options that differ among runs with the same names, and so were varied deliberately."""
    return [key for key, value_count in texts.groupby(name_keys).nunique().max().items() if value_count > 1]


def _format_label(row: pd.Series) -> str:
    return " ".join(value if key in _NAME_KEYS else f"{key}={value}" for key, value in row.items() if value != _ABSENT)


def _sort_rows(texts: pd.DataFrame) -> pd.DataFrame:
    def to_sort_key(column: pd.Series) -> pd.Series:
        numbers = pd.to_numeric(column, errors="coerce")
        return numbers if numbers.notna().any() else column

    return texts.sort_values(list(texts), key=to_sort_key, kind="stable")
