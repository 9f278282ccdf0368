"""Start-up, and one query on a saved model of FB15k-237's size: python -m bench.latency."""

import functools
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import torch

import kgdgl
from bench.link_parts import state_of
from bench.planted import write_planted
from bench.results import report
from bench.steps import briefly
from kgdgl.benchmarks.timing import Timing, in_turn, side_by_side
from kgdgl.links.queries import Queries

ENTITIES, RELATIONS, TRIPLES, DIM = 14_541, 237, 310_116, 512
ROUNDS = 5
COMMAND, IMPORT = "`kgdgl predict`, from start to exit", "Python importing torch, and nothing else"
QUERY = "A query on a loaded model"
METHOD = (
    f"A briefly trained model of a generated graph of FB15k-237's size, {DIM} wide. "
    f"Processes are timed from start to exit, {ROUNDS} times in turn, with the files cached. "
    "Each query has a new head, leaves out known answers and gives a frame of ten names."
)


def process(*arguments: object) -> Callable[[], object]:
    command = [sys.executable, *map(str, arguments)]
    return functools.partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)


def measured(folder: Path) -> dict[str, Timing]:
    graph, model = folder / "graph.tsv", folder / "model"
    write_planted(graph, ENTITIES, RELATIONS, TRIPLES)
    kgdgl.CompGCN(paths=3, dim=DIM, regularization=0, max_minutes=0.02, holdout=0.0002).fit(graph, out=model)
    script = f"import kgdgl; kgdgl.load({str(model)!r}).predict('Q1', 'P0')"
    commands = {
        "`kgdgl --help`": process("-m", "kgdgl", "--help"),
        IMPORT: process("-c", "import torch"),
        COMMAND: process("-m", "kgdgl", "predict", model, "--head", "Q1", "--relation", "P0"),
        "A script that loads and predicts": process("-c", script),
    }
    loaded = kgdgl.load(model, device="cpu")
    query = in_turn(lambda number: loaded.predict(f"Q{number}", f"P{number % 10}"), range(ENTITIES))
    return side_by_side(commands, 0, ROUNDS) | {QUERY: briefly(query, 1.0)}


def among_many_facts(folder: Path) -> dict[str, Timing]:
    """A query of a typeless model with 3 million facts, and its scoring alone."""
    write_planted(graph := folder / "many.tsv", 500_000, RELATIONS, 3_000_000)
    model = kgdgl.CompGCN(paths=0, layers=0, dim=32, max_minutes=0.02, holdout=0).fit(
        graph, out=folder / "many"
    )
    scorer, everyone = state_of(folder / "many").scorer, torch.arange(len(model.entities), dtype=torch.int32)
    sides = {
        "A query among 3 million facts, tables alone": lambda n: model.predict(
            tail=f"Q{n}", relation=f"P{n % 10}"
        ),
        "Its scoring alone": torch.no_grad()(
            lambda n: scorer.scores(Queries(*torch.tensor([[n], [n % 10]])), everyone)
        ),
    }
    return side_by_side({name: in_turn(side, range(ENTITIES)) for name, side in sides.items()}, 1.0, ROUNDS)


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        times = measured(Path(folder)) | among_many_facts(Path(folder))
    report("latency", [{"Work": work, "Time": time} for work, time in times.items()], METHOD)


if __name__ == "__main__":
    main()
