"""Link prediction on a real graph of 900,588 entities, with default options: python -m bench.genes."""

import argparse
import statistics
import tempfile
import time

import pandas as pd

import kgdgl
from bench.command import public_data, run_kgdgl
from bench.results import Row, report

RELATION, QUERIES = "involved_in", 50
RUNS = {"target": ("--target-relation", RELATION), "all": ()}


def measured(options: tuple[str, ...], tests_all: bool) -> list[Row]:
    triples = public_data("human-genes") / "triples.parquet"
    with tempfile.TemporaryDirectory() as out:
        run = run_kgdgl("train", "compgcn", "--triples", triples, *options, "--out", out)
        model = kgdgl.load(out)
        latencies = query_milliseconds(model, pd.read_parquet(triples))
        tests = [(RELATION if options else "all", run.result)]
        if tests_all or not options:
            test = model.split()["test"]
            tests.append((RELATION, model.evaluate(test[test["relation"] == RELATION])))
    cost = {"seconds": run.seconds, "peak GiB": run.gibibytes} | latencies
    return [{"options": " ".join(options), "asked": name} | figures(found) | cost for name, found in tests]


def figures(metrics: Row) -> Row:
    return {
        "test facts": metrics["triples"],
        "mrr": metrics["mrr"],
        "95% interval": "{:.3f} to {:.3f}".format(*metrics["interval"]["mrr"]),
        "hits@10": metrics["hits@10"],
        "path count mrr": metrics["path_count"]["mrr"],
        "baseline mrr": metrics["baseline"]["mrr"],
    }


def query_milliseconds(model: kgdgl.CompGCN, triples: pd.DataFrame) -> Row:
    """The median time of `predict` on the loaded model, for tails and for heads."""
    facts = triples[triples["relation"] == RELATION].sample(QUERIES, random_state=0)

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
    parser.add_argument("--whole-test", action="store_true", help="with the target, rank all test facts too")
    given = parser.parse_args()
    rows = [row for name in given.runs or RUNS for row in measured(RUNS[name], given.whole_test)]
    report("genes", rows, "Time and memory are the whole command's, from the file to a saved model.")
