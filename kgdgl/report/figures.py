"""A model's metrics laid out beside its baseline's."""

from collections.abc import Mapping
from typing import Any

import pandas as pd


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested values under dotted names."""
    return pd.json_normalize(dict(values)).astype(object).iloc[0].to_dict() if values else {}


def baselines(metrics: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The figures of each baseline, which has a `name`."""
    return [part for part in metrics.values() if isinstance(part, Mapping) and "name" in part]


def comparison(metrics: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each figure that a baseline has too: metric, model, and each baseline under its name."""
    others = baselines(metrics)
    compared = [metric for metric in metrics if any(metric in other for other in others)]
    rows = [(metric, metrics[metric], *(other.get(metric) for other in others)) for metric in compared]
    return pd.DataFrame(rows, columns=["metric", "model", *(other["name"] for other in others)])


def by_query(metrics: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each kind of query that has figures of its own."""
    return pd.DataFrame([{"asking for": kind} | part for kind, part in metrics.get("by_query", {}).items()])


def circumstances(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """What the two tables leave out: the split, the counts and the like."""
    others, shown = baselines(metrics), {"by_query", *comparison(metrics)["metric"]}
    return flattened(
        {name: part for name, part in metrics.items() if name not in shown and part not in others}
    )


def shortfall(metrics: Mapping[str, Any], headline: str) -> str:
    """A warning if the model is no better than some baseline in its `headline` metric; else nothing."""
    rivals = [other for other in baselines(metrics) if headline in other]
    best = max(rivals, key=lambda other: other[headline], default=None)
    if best is None or metrics[headline] > best[headline] or metrics[headline] == 1:
        return ""
    return (
        f"THIS MODEL DOES NOT BEAT ITS BASELINE. Its {headline} is {metrics[headline]:.3f}, and "
        f"{best['name']} has {best[headline]:.3f}. Check the data, or train for longer."
    )
