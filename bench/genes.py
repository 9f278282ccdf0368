"""Link prediction on a real graph of 900,588 entities, with default options: python -m bench.genes."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import pandas as pd

import kgdgl
from bench.command import public_data, run_kgdgl
from bench.results import Row, report

RELATION, QUERIES = "involved_in", 50
RUNS = {"target": ("--target-relation", RELATION), "all": ()}


def measured(options: tuple[str, ...]) -> Row:
    triples = public_data("human-genes") / "triples.parquet"
    with tempfile.TemporaryDirectory() as out:
        run = run_kgdgl("train", "compgcn", "--triples", triples, *options, "--out", out)
        latencies = query_milliseconds(Path(out), pd.read_parquet(triples))
    return {
        "options": " ".join(options),
        **{name: run.result[name] for name in ("mrr", "hits@10", "queries")},
        "path count mrr": run.result["path_count"]["mrr"],
        "baseline mrr": run.result["baseline"]["mrr"],
        "seconds": run.seconds,
        "peak GiB": run.gibibytes,
    } | latencies


def query_milliseconds(folder: Path, triples: pd.DataFrame) -> Row:
    """The median time of `predict` on the loaded model, for tails and for heads."""
    model, facts = (
        kgdgl.load(folder),
        triples[triples["relation"] == RELATION].sample(QUERIES, random_state=0),
    )

    def milliseconds(end: str, name: str) -> float:
        began = time.perf_counter()
        model.predict(relation=RELATION, **{end: name})
        return 1000 * (time.perf_counter() - began)

    return {
        f"ms for {wanted}": statistics.median(milliseconds(end, name) for name in facts[end])
        for end, wanted in (("head", "tails"), ("tail", "heads"))
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", choices=RUNS, help="both by default")
    rows = [measured(RUNS[name]) for name in parser.parse_args().runs or RUNS]
    report("genes", rows, "Time and memory are the whole command's, from the file to a saved model.")
