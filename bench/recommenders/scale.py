"""Generated data of MovieLens-20M's shape: an epoch from text files, then the top ten for every user."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from bench.command import Outcome, run_kgdgl
from bench.results import Row, report

USERS, ITEMS, LIKES, ENTITIES, RELATIONS, TRIPLES = 138_000, 17_000, 13_500_000, 85_000, 32, 500_000
TASTES = 50


def skewed(random: np.random.Generator, limit: int, size: int, power: float) -> np.ndarray:
    """Numbers below `limit`, the low ones far more often."""
    return (limit * random.random(size) ** power).astype(np.int64)


def write_likes(path: Path, share: float, random: np.random.Generator) -> None:
    """Item i has the taste i mod 50. Seven likes in ten are of a user's two tastes."""
    users, likes = int(USERS * share), int(LIKES * share)
    activity = random.lognormal(0, 1, users)
    owners = np.repeat(np.arange(users), random.multinomial(2 * likes, activity / activity.sum()))
    tastes = random.integers(TASTES, size=(users, 2))[owners, random.integers(2, size=len(owners))]
    tastes = np.where(random.random(len(owners)) < 0.7, tastes, random.integers(TASTES, size=len(owners)))
    keys = np.unique(owners * ITEMS + skewed(random, ITEMS // TASTES, len(owners), 3) * TASTES + tastes)
    keys = random.permutation(keys)[:likes]
    pyarrow.csv.write_csv(pa.table({"user": keys // ITEMS, "item": keys % ITEMS}), path)


def write_graph(path: Path, random: np.random.Generator) -> None:
    """Each item's facts lead to entities of its own taste."""
    heads = random.integers(ITEMS, size=TRIPLES)
    kinds = skewed(random, ENTITIES // TASTES, TRIPLES, 2)
    columns = {"head": heads, "relation": kinds % RELATIONS, "tail": ITEMS + kinds * TASTES + heads % TASTES}
    pyarrow.csv.write_csv(pa.table(columns), path)


def cost(work: str, outcome: Outcome) -> Row:
    return {"work": work, "seconds": outcome.seconds, "peak GiB": outcome.gibibytes}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--share", type=float, default=1.0, help="of the users and their likes")
    parser.add_argument("--model", default="kgcn", choices=["kgcn", "kgnn-ls"])
    given, random = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        likes, graph, out, top = (
            Path(folder, name) for name in ("likes.csv", "graph.csv", "model", "top.parquet")
        )
        write_likes(likes, given.share, random)
        write_graph(graph, random)
        inputs = "--interactions", likes, "--triples", graph
        training = run_kgdgl("train", given.model, *inputs, "--epochs", 1, "--out", out)
        answering = run_kgdgl("recommend", out, "--all", "--output", top)
        saved = json.loads((out / "model.json").read_text())
    metrics, summary = training.result, saved["summary"]
    rows = [
        cost("text files to a saved model, one epoch", training),
        {"work": "of which reading and the epoch", "seconds": saved["history"][-1]["seconds"]},
        cost("top ten for every user, to Parquet", answering),
    ]
    sizes = ", ".join(f"{summary[name]:,} {name}" for name in ("users", "items", "interactions", "triples"))
    method = (
        f"{given.model} with default options: {sizes}. Whole commands, one run. Test recall@10 is "
        f"{metrics['recall@10']:.3f}, against {metrics['baseline']['recall@10']:.3f} by popularity."
    )
    report("recommender-scale", rows, method)


if __name__ == "__main__":
    main()
