"""Training from scratch beside --init-from: python -m bench.refresh [lastfm] [codex-s]."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd

import kgdgl
from bench.command import public_data
from bench.results import Row, report

YESTERDAY = 0.95


def lastfm() -> Iterator[Row]:
    folder = public_data("lastfm")
    plays = pd.read_csv(folder / "user_artists.dat", sep="\t", dtype=str, usecols=[0, 1])
    graph = {"triples": folder / "kg.txt", "links": folder / "item_index2entity_id.txt"}

    def fit(rows: pd.DataFrame, start: Any) -> Any:
        return kgdgl.KGCN(linked_only=True, holdout=0.2).fit(rows, **graph, init_from=start)

    return compared("Last.FM, KGCN", "recall@10", plays, fit)


def codex() -> Iterator[Row]:
    folder = public_data("codex-s")
    facts = pd.read_csv(folder / "train.txt", sep="\t", dtype=str, names=["head", "relation", "tail"])

    def fit(rows: pd.DataFrame, start: Any) -> Any:
        return kgdgl.CompGCN(dim=256).fit(rows, folder / "valid.txt", folder / "test.txt", init_from=start)

    return compared("CoDEx-S, CompGCN, dim 256", "mrr", facts, fit)


def compared(name: str, metric: str, today: pd.DataFrame, fit: Callable[..., Any]) -> Iterator[Row]:
    yesterday = fit(today.sample(frac=YESTERDAY, random_state=0), None)
    for start, label in ((None, "scratch"), (yesterday, "yesterday's model")):
        began = time.perf_counter()
        model = fit(today, start)
        figures = {"seconds": time.perf_counter() - began, "metric": metric, "test": model.metrics[metric]}
        epochs = max(row["epoch"] for row in model.history if row["stage"] == "main")
        yield {"data": name, "start": label, "epochs": epochs, **figures}


if __name__ == "__main__":
    runs = {"lastfm": lastfm, "codex-s": codex}
    rows = [row for name in sys.argv[1:] or runs for row in runs[name]()]
    report(
        "refresh", rows, f"Yesterday's model saw a random {YESTERDAY:.0%} of the rows. Time is all of fit."
    )
