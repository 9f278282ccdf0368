"""The classifiers' accuracy with default options.

KGDGL_DATA=... python -m bench.classifiers
"""

import statistics
import time
from pathlib import Path
from typing import Any

import kgdgl
from bench.command import public_data
from bench.results import report

SEEDS, FOLDS = 5, 10
METHOD = (
    f"RDF MUTAG: the 68 published test labels, mean and standard deviation of {SEEDS} seeds, with the time "
    f"of one run. MUTAG and PTC-MR: {FOLDS} stratified folds, each choosing its epoch on an inner split, "
    "with the standard deviation over folds and the time of the whole run. The paper's protocol chooses the "
    "epoch on the reported folds."
)


def node_row(folder: Path) -> dict[str, Any]:
    files = folder / "mutag_stripped.nt.gz", folder / "trainingSet.tsv"
    start = time.perf_counter()
    runs = [
        kgdgl.NodeClassifier(seed=seed, split_seed=seed).fit(*files, test=folder / "testSet.tsv").metrics
        for seed in range(SEEDS)
    ]
    accuracies = [metrics["accuracy"] for metrics in runs]
    return {
        "Data": "RDF MUTAG",
        "Held-out accuracy": f"{statistics.mean(accuracies):.3f} ± {statistics.stdev(accuracies):.3f}",
        "Majority class": runs[0]["baseline"]["accuracy"],
        "Paper's protocol": None,
        "Seconds": (time.perf_counter() - start) / SEEDS,
    }


def graph_row(name: str, folder: Path) -> dict[str, Any]:
    start = time.perf_counter()
    metrics = kgdgl.GraphClassifier(folds=FOLDS).fit(folder).metrics
    return {
        "Data": name,
        "Held-out accuracy": f"{metrics['accuracy']:.3f} ± {metrics['accuracy_std']:.3f}",
        "Majority class": metrics["baseline"]["accuracy"],
        "Paper's protocol": metrics["paper_protocol_accuracy"],
        "Seconds": time.perf_counter() - start,
    }


def main() -> None:
    rows = [
        node_row(public_data("mutag-rdf")),
        graph_row("MUTAG", public_data("tu-mutag")),
        graph_row("PTC-MR", public_data("tu-ptc-mr")),
    ]
    report("classifiers", rows, METHOD)


if __name__ == "__main__":
    main()
