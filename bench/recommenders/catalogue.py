"""What it costs to read a catalogue, and to answer with today's, as the catalogue grows."""

import argparse
import functools
import logging
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import kgdgl
from bench.results import report
from kgdgl.recommend.data.dataset import RecommendationData

USERS, LIKES = 500, 20_000


def books(count: int, random: np.random.Generator) -> pd.DataFrame:
    """Titles of four words and descriptions of twenty, which follow Zipf's law."""
    words = np.array([f"w{number}" for number in range(50_000)], object)

    def texts(length: int) -> list[str]:
        return list(map(" ".join, words[(len(words) ** random.random((count, length))).astype(int)]))

    columns = {
        "item": [f"b{number}" for number in range(count)],
        "title": texts(4),
        "description": texts(20),
        "author": [f"Author {number}" for number in random.integers(count // 5, size=count)],
        "genre": [f"genre {number}" for number in random.integers(20, size=count)],
        "price": random.integers(100, 5000, count) / 100,
    }
    return pd.DataFrame(columns)


def milliseconds(call: Callable[[], Any]) -> float:
    start = time.process_time()
    call()
    return round(1000 * (time.process_time() - start), 1)


def run(count: int) -> dict[str, float]:
    random = np.random.default_rng(0)
    today = books(count + count // 100, random)
    items = today[:count]
    liked = items["item"].to_numpy()[(count * random.random(LIKES) ** 3).astype(int)]
    likes = pd.DataFrame({"user": random.integers(USERS, size=LIKES), "item": liked})
    model = kgdgl.KGCN(epochs=1, threads=1).fit(likes, items=items)
    figures = {"read the tables": milliseconds(lambda: RecommendationData.read(likes, items=items))}
    figures["with_items"] = milliseconds(lambda: model.with_items(today))
    served, titles = model.with_items(today), items["title"][:5].tolist()
    queries: dict[str, dict[str, Any]] = {
        "recommend": {"users": "0"},
        "where": {"users": "0", "where": {"genre": "genre 1"}},
        "a history of titles": {"history": titles},
    }
    for name, asked in queries.items():
        call = functools.partial(served.recommend, **asked)
        figures |= {f"{name}, first": milliseconds(call), f"{name}, again": milliseconds(call)}
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, nargs="+", default=[2_000, 100_000])
    logging.getLogger("kgdgl").setLevel(logging.ERROR)
    run(100)  # the first call of each kind imports its modules
    found = {f"{count:,} items": run(count) for count in parser.parse_args().items}
    calls = next(iter(found.values()))
    rows = [{"call": call} | {size: figures[call] for size, figures in found.items()} for call in calls]
    report(
        "recommender-catalogue", rows, "CPU milliseconds of one call. Today's catalogue has 1% more items."
    )


if __name__ == "__main__":
    main()
