"""A model's metrics laid out beside its baseline's."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested values under dotted names."""
    return pd.json_normalize(dict(values)).astype(object).iloc[0].to_dict() if values else {}


def comparison(metrics: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each figure that the baseline has too: metric, model, and the baseline under its name."""
    baseline = dict(metrics.get("baseline", {}))
    name = baseline.pop("name", "baseline")
    rows = [(metric, metrics[metric], baseline[metric]) for metric in metrics if metric in baseline]
    return pd.DataFrame(rows, columns=["metric", "model", name])


def circumstances(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """What `comparison` leaves out: the split, the counts and the like."""
    compared = {"baseline", *metrics.get("baseline", {})}
    return flattened({name: value for name, value in metrics.items() if name not in compared})
