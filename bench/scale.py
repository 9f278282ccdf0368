"""Planted graphs up to ogbl-wikikg2's size, from text to a saved model: python -m bench.scale."""

import argparse
import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import psutil

from bench.command import run_kgdgl
from bench.ideal import ideal_mrr
from bench.planted import even_chances, planted_chances, write_even, write_groups, write_planted
from bench.results import WORK, Row, report
from kgdgl.links.defaults import GraphSize, memory_needs
from kgdgl.links.options import LinkOptions

ENTITIES, RELATIONS, TRIPLES = 2_500_000, 535, 17_000_000


class Run(NamedTuple):
    """share: of the full size. is_even: the graph without hubs, in place of the skewed one."""

    share: float
    options: str
    processes: int = 1
    is_even: bool = False


RUNS = {
    "tenth": Run(0.1, "--epochs 1"),
    "whole": Run(1.0, "--epochs 1"),
    "tables": Run(0.1, "--epochs 1 --paths 0"),
    "30k": Run(0.012, "--epochs 3"),
    "30k-even": Run(0.012, "--epochs 3", is_even=True),
    "250k": Run(0.1, "--epochs 3"),
    "250k-even": Run(0.1, "--epochs 3", is_even=True),
    **{f"5k-even-{epochs}": Run(0.002, f"--epochs {epochs}", is_even=True) for epochs in (3, 7, 8)},
    **{
        start: Run(0.002, f"--epochs 3 --paths 0 --layer-start {start}", is_even=True)
        for start in ("random", "mean", "structure")
    },
    "alone": Run(0.002, "--epochs 3"),
    "replicated": Run(0.002, "--epochs 3", 2),
    "sharded": Run(0.002, "--epochs 3 --shard", 2),
}


def planted(share: float, is_even: bool = False) -> Path:
    WORK.mkdir(exist_ok=True)
    graph = WORK / f"{'even' if is_even else 'skewed'}-{share}.tsv"
    if not graph.exists():
        draft, entities, triples = (
            graph.with_suffix(".draft"),
            round(ENTITIES * share),
            round(TRIPLES * share),
        )
        if is_even:
            write_even(draft, entities, triples)
        else:
            write_planted(draft, entities, RELATIONS, triples)
        draft.rename(graph)
    return graph


def loopback_bytes() -> int:
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def measured(share: float, options: str, processes: int, is_even: bool) -> Row:
    graph, entities = planted(share, is_even), round(ENTITIES * share)
    command = "train", "compgcn", "--triples", graph, *options.split()
    with graph.open() as lines:
        head, relation, _ = next(lines).split()
    with tempfile.TemporaryDirectory(dir=WORK) as out:
        sent = loopback_bytes()
        run = run_kgdgl(*command, "--out", out, processes=processes)
        sent = loopback_bytes() - sent
        query = run_kgdgl("predict", out, "--head", head, "--relation", relation)
        ideal = ideal_mrr(
            Path(out), even_chances(entities) if is_even else planted_chances(entities, RELATIONS)
        )
        saved = json.loads(Path(out, "model.json").read_text())
    size = GraphSize(*(saved["summary"][name] for name in ("entities", "relations", "train")))
    estimate = sum(need.bytes for need in memory_needs(LinkOptions.build(saved["options"]), size))
    return {
        "graph": "even" if is_even else "skewed",
        "entities": size.entities,
        "triples": size.triples,
        "options": options + f" ({processes} processes)" * (processes > 1),
        "seconds": round(run.seconds),
        "triples/s": round(size.triples / run.seconds),
        "peak GiB": ", ".join(f"{peak:.2f}" for peak in sorted(run.peaks, reverse=True)[:processes]),
        "estimate GiB": estimate / 2**30 if processes == 1 else None,
        "MB a step": sent / saved["history"][-1]["step"] / 1e6 if processes > 1 else None,
        "mrr": run.result["mrr"],
        "ideal mrr": ideal,
        "baseline mrr": run.result["baseline"]["mrr"],
        "path count mrr": run.result["path_count"]["mrr"],
        "predict s": query.seconds,
    }


def classified(share: float) -> Row:
    entities = round(ENTITIES * share)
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
