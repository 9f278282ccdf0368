"""Start-up, and one query on a saved model of FB15k-237's size: python -m bench.latency."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import kgdgl
from bench.planted import write_planted
from bench.results import Row, report
from bench.steps import briefly
from kgdgl.benchmarks.timing import Timing, in_turn, side_by_side
from kgdgl.links.defaults import GraphSize, filled
from kgdgl.links.options import LinkOptions

SIZE = GraphSize(entities=14_541, relations=237, triples=310_116)
ROUNDS = 5


def process(*arguments: object) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    return functools.partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def against(work: str, time: Timing, target: float, less: Timing | None = None) -> Row:
    seconds = time.median - (less.median if less else 0)
    figures = {"Time": time, "Importing torch": less, "Counted ms": 1e3 * seconds, "Target ms": 1e3 * target}
    return {"Work": work, **figures, "Met": "yes" if seconds < target else "no"}


def rows(model: Path) -> Iterator[Row]:
    script = f"import kgdgl; kgdgl.load({str(model)!r}).predict('Q1', 'P0')"
    commands = {
        "help": process("-m", "kgdgl", "--help"),
        "torch": process("-c", "import torch"),
        "command": process("-m", "kgdgl", "predict", model, "--head", "Q1", "--relation", "P0"),
        "script": process("-c", script),
    }
    times = side_by_side(commands, 0, ROUNDS)
    yield against("`kgdgl --help`", times["help"], 0.3)
    yield against("`kgdgl predict`", times["command"], 0.5, times["torch"])
    yield against("a script that loads and predicts", times["script"], 0.5, times["torch"])
    loaded = kgdgl.load(model, device="cpu")
    query = in_turn(lambda number: loaded.predict(f"Q{number}", f"P{number % 10}"), range(SIZE.entities))
    yield against("a query on a loaded model", briefly(query, 1.0), 0.005)


def main() -> None:
    dim = filled(LinkOptions(), SIZE).dim
    with tempfile.TemporaryDirectory() as folder:
        graph, model = Path(folder, "graph.tsv"), Path(folder, "model")
        write_planted(graph, SIZE.entities, SIZE.relations, SIZE.triples)
        kgdgl.CompGCN(dim=dim, regularization=0, max_minutes=0.02, holdout=0).fit(graph, out=model)
        method = (
            f"A briefly trained model of a generated graph of FB15k-237's size, at its default width, {dim}. "
            f"Processes are timed from start to exit, {ROUNDS} times in turn, with the files cached. "
            "Each query has a new head, leaves out known answers and gives a frame of ten names."
        )
        report("latency", list(rows(model)), method)


if __name__ == "__main__":
    main()
