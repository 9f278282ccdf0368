"""A model's metrics laid out beside its baseline's."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from kgdgl.report.safe_text import cell

INTERVAL, VALIDATION = "95% interval", "model on validation"


def flattened(values: Mapping[str, Any]) -> dict[str, Any]:
    """Nested values under dotted names."""
    return pd.json_normalize(dict(values)).astype(object).iloc[0].to_dict() if values else {}


def baselines(metrics: Mapping[str, Any]) -> list[Mapping[str, Any]]:
    """The figures of each baseline, which has a `name`."""
    return [part for part in metrics.values() if isinstance(part, Mapping) and "name" in part]


def comparison(metrics: Mapping[str, Any]) -> pd.DataFrame:
    """A row for each figure that a baseline has too, with its interval and its value on validation data."""
    others = baselines(metrics)
    compared = [metric for metric in metrics if any(metric in other for other in others)]
    ranges = {metric: " to ".join(map(cell, ends)) for metric, ends in metrics.get("interval", {}).items()}
    columns = {"model": metrics, INTERVAL: ranges, **{other["name"]: other for other in others}}
    columns[VALIDATION] = metrics.get("valid", {})
    figures = {name: [part.get(metric) for metric in compared] for name, part in columns.items() if part}
    return pd.DataFrame({"metric": compared, **figures})


def with_named_ends(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """The metrics with each interval as a low and a high, so that both get a column."""
    named = dict(metrics)
    if "interval" in named:
        named["interval"] = {
            name: {"low": low, "high": high} for name, (low, high) in named["interval"].items()
        }
    return named | ({"valid": with_named_ends(named["valid"])} if "valid" in named else {})


def by_query(metrics: Mapping[str, Any]) -> pd.DataFrame:
    """One row for each kind of query that has figures of its own."""
    return pd.DataFrame([{"asking for": kind} | part for kind, part in metrics.get("by_query", {}).items()])


def circumstances(metrics: Mapping[str, Any]) -> dict[str, Any]:
    """What the two tables leave out: the split, the counts and the like."""
    others, shown = baselines(metrics), {"by_query", "interval", "valid", *comparison(metrics)["metric"]}
    own = {name: part for name, part in metrics.items() if name not in shown and part not in others}
    valid = {name: part for name, part in metrics.get("valid", {}).items() if name not in shown and part}
    return flattened(own | {"valid": valid})


def shortfall(metrics: Mapping[str, Any], headline: str) -> str:
    """A warning if the model is not clearly above every baseline in its `headline` metric; else nothing."""
    rivals = [other for other in baselines(metrics) if headline in other]
    best = max(rivals, key=lambda other: other[headline], default=None)
    if best is None or metrics[headline] == 1:
        return ""
    figure = metrics[headline]
    # A link predictor that has learnt nothing still knows which entities are frequent, as its baseline does.
    lowest = metrics["interval"][headline][0] if "queries" in metrics else figure
    if lowest > best[headline]:
        return ""
    how = " BY MORE THAN CHANCE" * (figure > best[headline])
    return (
        f"THIS MODEL DOES NOT BEAT ITS BASELINE{how}. Its {headline} is {figure:.3f}, and "
        f"{best['name']} has {best[headline]:.3f}. Check the data, or train for longer."
    )
