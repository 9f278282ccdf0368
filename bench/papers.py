"""The papers' own models beside their published figures: python -m bench.papers [ROW ...].

A link predictor takes days on a CPU. Its run is kept in bench/.work, and the same
command carries on with it.
"""

import argparse
import math
import statistics
import time
from collections.abc import Callable
from functools import partial

import kgdgl
from bench.command import public_data
from bench.recommenders import sets
from bench.results import WORK, Row, report

SEEDS = 3
#: The batch and the rate are raised together, and products are in bfloat16 where that is native.
LINK_OPTIONS = {"batch_size": 512, "lr": 3e-3, "precision": "auto", "validate_every": 1}


def links(graph: str, device: str, until: float = math.inf) -> Row:
    model = kgdgl.CompGCN(preset="paper", device=device, **LINK_OPTIONS)
    out, stop = WORK / "papers" / graph, lambda report: report.epoch >= until
    model.fit(public_data(graph), out=out, resume=True, callbacks=[stop])
    curve = [{"epoch": round(row["epoch"]), "validation MRR": row["valid"]} for row in model.history]
    report(f"papers-curve-{graph}", curve)
    figures = ", ".join(f"{name} {model.metrics[name]:.3f}" for name in ("mrr", "hits@1", "hits@10"))
    return {"Reached": figures, "Seconds": model.history[-1]["seconds"]}


def graphs(name: str, device: str) -> Row:
    began = time.perf_counter()
    metrics = kgdgl.GraphClassifier(preset="paper", device=device).fit(public_data(name)).metrics
    figures = f"by the paper's protocol {metrics['paper_protocol_accuracy']:.3f}"
    return {
        "Reached": f"{figures}, held out {metrics['accuracy']:.3f}",
        "Seconds": time.perf_counter() - began,
    }


def nodes(device: str) -> Row:
    folder = public_data("mutag-rdf")
    files = {"triples": "mutag_stripped.nt.gz", "labels": "trainingSet.tsv", "test": "testSet.tsv"}
    paths = {role: folder / name for role, name in files.items()}
    return _seeded(kgdgl.NodeClassifier, paths, "accuracy", device)


def recommender(model: type, metric: str, device: str) -> Row:
    return _seeded(model, sets.files("Last.FM"), metric, device)


def _seeded(model: type, files: dict, metric: str, device: str) -> Row:
    began = time.perf_counter()
    figures = [
        model(preset="paper", seed=seed, split_seed=seed, device=device).fit(**files).metrics[metric]
        for seed in range(SEEDS)
    ]
    return {
        "Reached": f"{metric} {statistics.mean(figures):.3f} ± {statistics.stdev(figures):.3f}",
        "Seconds": (time.perf_counter() - began) / SEEDS,
    }


#: Each row's run, which takes a device, and its published figure.
ROWS: dict[str, tuple[Callable[..., Row], float]] = {
    "fb15k-237": (partial(links, "fb15k-237"), 0.355),
    "wn18rr": (partial(links, "wn18rr"), 0.479),
    "mutag-rdf": (nodes, 0.853),
    "tu-mutag": (partial(graphs, "tu-mutag"), 0.89),
    "tu-ptc-mr": (partial(graphs, "tu-ptc-mr"), 0.716),
    "kgcn": (partial(recommender, kgdgl.KGCN, "auc"), 0.794),
    "kgnn-ls": (partial(recommender, kgdgl.KGNNLS, "recall@10"), 0.122),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", choices=ROWS, help="all by default")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--until", type=int, help="end a link predictor's run at this epoch, and test it")
    args = parser.parse_args()
    if args.until and not set(args.rows or ROWS) <= {"fb15k-237", "wn18rr"}:
        parser.error("--until is for the link predictors' rows alone")
    limit = [args.until] if args.until else []
    rows = [
        {"Row": name, **run(args.device, *limit), "Published": published}
        for name, (run, published) in ROWS.items()
        if name in (args.rows or ROWS)
    ]
    report("papers", rows, f"Test figures. Those with a spread are of {SEEDS} seeds, with the time of one.")


if __name__ == "__main__":
    main()
