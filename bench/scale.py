"""One epoch on planted graphs of ogbl-wikikg2's shape, from text to a saved model: python -m bench.scale."""

import argparse
import json
import tempfile
from pathlib import Path

import psutil

from bench.command import run_kgdgl
from bench.planted import write_groups, write_planted
from bench.results import WORK, Row, report
from kgdgl.links.defaults import GraphSize, memory_needs
from kgdgl.links.options import LinkOptions

ENTITIES, RELATIONS, TRIPLES = 2_500_000, 535, 17_000_000

#: Each run's share of the full size, its options, and the number of processes.
RUNS = {
    "tenth": (0.1, "", 1),
    "third": (0.3, "", 1),
    "whole": (1.0, "", 1),
    "tables": (0.1, "--paths 0", 1),
    "whole-tables": (1.0, "--paths 0", 1),
    "replicated": (0.1, "", 2),
    "sharded": (0.1, "--shard", 2),
}


def planted(share: float) -> Path:
    WORK.mkdir(exist_ok=True)
    graph = WORK / f"planted-{share}.tsv"
    if not graph.exists():
        draft = graph.with_suffix(".draft")
        write_planted(draft, int(ENTITIES * share), RELATIONS, int(TRIPLES * share))
        draft.rename(graph)
    return graph


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measured(share: float, options: str, processes: int) -> Row:
    command = "train", "compgcn", "--triples", planted(share), "--epochs", 1, *options.split()
    with tempfile.TemporaryDirectory(dir=WORK) as out:
        sent = loopback_bytes()
        run = run_kgdgl(*command, "--out", out, processes=processes)
        sent = loopback_bytes() - sent
        query = run_kgdgl("predict", out, "--head", "Q1", "--relation", "P0")
        saved = json.loads(Path(out, "model.json").read_text())
    size = GraphSize(*(saved["summary"][name] for name in ("entities", "relations", "train")))
    estimate = sum(need.bytes for need in memory_needs(LinkOptions.build(saved["options"]), size))
    return {
        "entities": size.entities,
        "triples": size.triples,
        "options": options + f" ({processes} processes)" * (processes > 1),
        "seconds": round(run.seconds),
        "triples/s": round(size.triples / run.seconds),
        "peak GiB": ", ".join(f"{peak:.2f}" for peak in run.peaks[-processes:]),
        "estimate GiB": estimate / 2**30 if processes == 1 else None,
        "MB a step": sent / saved["history"][-1]["step"] / 1e6 if processes > 1 else None,
        "mrr": run.result["mrr"],
        "baseline mrr": run.result["baseline"]["mrr"],
        "path count mrr": run.result["path_count"]["mrr"],
        "predict s": query.seconds,
    }


def classified(share: float) -> Row:
    entities = int(ENTITIES * share)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        labels, out = Path(folder, "labels.csv"), Path(folder, "model")
        write_groups(labels, entities, RELATIONS, entities // 25)
        run = run_kgdgl(
            "train", "node-classifier", "--triples", planted(share), "--labels", labels, "--out", out
        )
    figures = {"accuracy": run.result["accuracy"], "baseline": run.result["baseline"]["accuracy"]}
    return {
        "entities": entities,
        "labels": entities // 25,
        "seconds": run.seconds,
        "peak GiB": run.gibibytes,
    } | figures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    parser.add_argument(
        "--nodes", type=float, nargs="+", help="instead, classify nodes at these shares of the size"
    )
    given, whole = parser.parse_args(), "Time and memory are the whole command's, from text to a saved model."
    if given.nodes:
        report("scale-nodes", [classified(share) for share in given.nodes], whole)
    else:
        report("scale", [measured(*RUNS[name]) for name in given.runs or RUNS], whole)


if __name__ == "__main__":
    main()
