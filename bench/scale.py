"""One epoch on planted graphs of ogbl-wikikg2's shape, from text to a saved model: python -m bench.scale."""

import argparse
import json
import tempfile
from pathlib import Path

from bench.command import run_kgdgl
from bench.planted import write_planted
from bench.results import WORK, Row, report
from kgdgl.options.links import LinkOptions
from kgdgl.tasks.links.defaults import GraphSize, memory_needs

ENTITIES, RELATIONS, TRIPLES = 2_500_000, 535, 17_000_000

#: Each run's share of the full size, its options, and the number of processes.
RUNS = {
    "tenth": (0.1, "", 1),
    "tenth-narrow": (0.1, "--dim 128 --input-dim 32", 1),
    "whole": (1.0, "", 1),
    "replicated": (0.1, "", 2),
    "sharded": (0.1, "--shard", 2),
}


def measured(share: float, options: str, processes: int) -> Row:
    WORK.mkdir(exist_ok=True)
    graph = WORK / f"planted-{share}.tsv"
    if not graph.exists():
        write_planted(
            draft := graph.with_suffix(".draft"), int(ENTITIES * share), RELATIONS, int(TRIPLES * share)
        )
        draft.rename(graph)
    with tempfile.TemporaryDirectory(dir=WORK) as folder:
        out = Path(folder, "model")
        run = run_kgdgl(
            "train",
            "compgcn",
            "--triples",
            graph,
            "--epochs",
            1,
            "--out",
            out,
            *options.split(),
            processes=processes,
        )
        query = run_kgdgl("predict", out, "--head", "Q1", "--relation", "P0")
        saved = json.loads((out / "model.json").read_text())
    summary = saved["summary"]
    size = GraphSize(summary["entities"], summary["relations"], summary["train"])
    return {
        "entities": size.entities,
        "triples": size.triples,
        "options": options + f" ({processes} processes)" * (processes > 1),
        "dim": saved["options"]["dim"],
        "seconds": round(run.seconds),
        "triples/s": round(size.triples / run.seconds),
        "peak GiB": ", ".join(f"{peak:.2f}" for peak in run.peaks[-processes:]),
        "estimate GiB": sum(need.bytes for need in memory_needs(LinkOptions.build(saved["options"]), size))
        / 2**30
        if processes == 1
        else None,
        "mrr": run.result["mrr"],
        "baseline mrr": run.result["baseline"]["mrr"],
        "predict s": query.seconds,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", help=f"any of {', '.join(RUNS)}; all by default")
    rows = [measured(*RUNS[name]) for name in parser.parse_args().runs or RUNS]
    report(
        "scale",
        rows,
        "Time, rate and memory are the whole command's: reading, one epoch, the test and saving.",
    )


if __name__ == "__main__":
    main()
