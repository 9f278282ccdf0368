"""Link prediction beside PyKEEN: an epoch, the time to the same MRR, and filtered evaluation."""

import argparse
import functools
import math
import tempfile
import time
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

import kgdgl
from bench.command import public_data
from bench.peers import MissingPeer
from bench.pykeen_peer import PYKEEN
from bench.results import Row, report
from bench.steps import Step, briefly, timed_step
from kgdgl.benchmarks.timing import Timing
from kgdgl.graph.index import GraphIndex
from kgdgl.links.data import LinkData
from kgdgl.links.graph import known_answers
from kgdgl.links.model.table_scorer import TableScorer
from kgdgl.links.options import LinkOptions
from kgdgl.links.queries import both_directions
from kgdgl.links.ranks import link_ranks, rank_metrics

INPUT_DIM, DIM, PAPER_BATCH, LARGE_BATCH, STEPS = 100, 200, 128, 4096, 3
RACE_DIM, RACE_EPOCHS = 128, (1, 2, 3, 4, 5, 7, 10, 15, 24)
#: PyKEEN's, each the best on validation data of a few short trials.
RECIPES = {
    "CompGCN": {"batch": 512, "lr": 0.005, "composition": "mult", "activation": "tanh", "dropout": 0.1},
    "ComplEx": {"batch": 512, "lr": 0.02, "dropout": 0.3},
}
EPOCH_CASES = ("corr", PAPER_BATCH), ("mult", PAPER_BATCH), ("mult", LARGE_BATCH)
TEST_SAMPLE = 4000

EPOCH = f"""FB15k-237, one layer from {INPUT_DIM} to {DIM} dimensions, DistMult. Each side's own training
loop is timed for {STEPS} steps or more after a warm-up, and scaled to an epoch. In "same work" rows both
encode the whole graph, with batch norm and tanh, and train each distinct query against every entity by
binary cross-entropy, with Adam in float32. "Default recipe" rows are other work at the same width: kgdgl's
defaults, in which each triple is scored against shared negatives, on sampled neighbourhoods and in bfloat16
where that is native."""
RACE = f"""CoDEx-S at {RACE_DIM} dimensions; both filter validation by the training and validation facts.
PyKEEN trains CompGCN with DistMult, and ComplEx, each by Adam with a softmax over all entities: {RECIPES}.
A row is the best MRR of either within a quarter, a half and the whole of a run, and the time of the training
steps up to that point. Ours is the whole of `fit` (reading, any tuning,
validation) with the default recipe, for the fewest of {", ".join(map(str, RACE_EPOCHS))} epochs that reach
that MRR. One run each."""
EVALUATION = f"""Filtered ranks of {TEST_SAMPLE:,} random test triples of FB15k-237, both ways, from the
same {DIM}-wide DistMult vectors in float32, building the filter included. The five metrics are compared
first. PyKEEN's `RankBasedEvaluator` computes only those, at the quickest batch size from 16 to 512."""


@functools.cache
def graph(name: str) -> LinkData:
    return LinkData.read(public_data(name), options=LinkOptions())


def sizes(data: LinkData) -> tuple[int, int]:
    return len(data.entities), len(data.relations)


def ids(triples: Any) -> Tensor:
    return torch.tensor(triples, dtype=torch.int64)


def pykeen(job: str, **keywords: Any) -> list[dict[str, Any]]:
    with tempfile.NamedTemporaryFile() as file:
        torch.save(keywords, file.name)
        return PYKEEN.run("bench.pykeen_side", job, file.name)


def compared(ours: Timing, theirs: Timing) -> Row:
    return {"PyKEEN": theirs, "kgdgl": ours, "Ratio": theirs.median / ours.median}


@functools.cache
def our_step(**options: Any) -> Step:
    task = kgdgl.CompGCN(
        paths=0,
        dim=DIM,
        input_dim=INPUT_DIM,
        decoder="distmult",
        regularization=0,
        holdout=0,
        device="cpu",
        **options,
    )
    return timed_step(lambda: task.fit(graph("fb15k-237").kg), lambda step: briefly(step, 1.0))


def epoch_rows(cases: Sequence[tuple[str, int]] = EPOCH_CASES) -> Iterator[Row]:
    """For each composition and batch size the same work, and then our default recipe if it composes so."""
    data = graph("fb15k-237")
    results = pykeen(
        "steps", train=ids(data.train), sizes=sizes(data), dims=[INPUT_DIM, DIM], cases=cases, count=STEPS
    )
    for (composition, batch), peer in zip(cases, results, strict=True):
        theirs = Step(Timing(peer["samples"]), batch, peer["queries"], peer["parameters"])
        ours = our_step(preset="paper", dropout=0, composition=composition, batch_size=batch)
        if ours.examples != theirs.examples or not math.isclose(
            ours.parameters, theirs.parameters, rel_tol=0.001
        ):
            raise RuntimeError(f"The two models differ: ours is {ours}, and PyKEEN's {theirs}.")
        case = {"Composition": composition}
        yield {
            "Work": f"same work, batch {batch}",
            **case,
            "Our batch": batch,
            **compared(ours.epoch, theirs.epoch),
        }
        if composition == LinkOptions.composition:
            default = our_step()
            queries = 2 * default.batch
            yield {
                "Work": f"default recipe, PyKEEN at {batch}",
                **case,
                "Our batch": queries,
                **compared(default.epoch, theirs.epoch),
            }


@functools.cache
def our_run(epochs: int) -> tuple[float, float]:
    """The validation MRR and the seconds."""
    folder, began = public_data("codex-s"), time.perf_counter()
    task = kgdgl.CompGCN(paths=0, dim=RACE_DIM, epochs=epochs, device="cpu").fit(
        folder / "train.txt", folder / "valid.txt"
    )
    return task.metrics["mrr"], time.perf_counter() - began


def race_rows(seconds: float, shares: Sequence[float] = (0.25, 0.5, 1)) -> Iterator[Row]:
    data = graph("codex-s")
    triples = {"train": ids(data.train), "valid": ids(data.valid.rows), "sizes": sizes(data)}
    points = [
        {"model": model, **point}
        for model, recipe in RECIPES.items()
        for point in pykeen("curve", **triples, dim=RACE_DIM, seconds=seconds, **recipe)
    ]
    times = [point["seconds"] for point in points]
    our_run.__wrapped__(1)  # imports are not counted on either side
    for share in shares:
        cap = max(min(times), share * max(times))
        best = max((point for point in points if point["seconds"] <= cap), key=lambda point: point["mrr"])
        epochs = next(
            (epochs for epochs in RACE_EPOCHS if our_run(epochs)[0] >= best["mrr"]), RACE_EPOCHS[-1]
        )
        mrr, ours = our_run(epochs)
        yield {
            "Within s": cap,
            "PyKEEN model": best["model"],
            **{"PyKEEN MRR": best["mrr"], "PyKEEN epochs": best["epochs"], "PyKEEN s": best["seconds"]},
            **{"kgdgl MRR": mrr, "kgdgl epochs": epochs, "kgdgl s": ours},
            "Ratio": best["seconds"] / ours if mrr >= best["mrr"] else "not reached",
        }


def evaluation_rows() -> Iterator[Row]:
    data = graph("fb15k-237")
    task = kgdgl.CompGCN(
        paths=0, dim=DIM, decoder="distmult", regularization=0.03, layers=0, epochs=1, holdout=0, device="cpu"
    ).fit(data.kg)
    tables, known = task.module.tables, ids(data.known)
    encoded = tables.infer(GraphIndex.from_triples(ids(data.train), *sizes(data)))
    scorer = TableScorer(tables.decoder, encoded)  # without the rule for loops, which PyKEEN lacks
    chosen = torch.randperm(len(data.test.rows), generator=torch.Generator().manual_seed(0))[:TEST_SAMPLE]
    test, everyone = ids(data.test.rows)[chosen], torch.arange(len(data.entities), dtype=torch.int32)

    @torch.no_grad()
    def evaluate() -> dict[str, float]:
        queries, answers = both_directions(test, len(data.relations))
        filters = known_answers(known, queries, *sizes(data))
        return rank_metrics(link_ranks(scorer, queries, answers, filters, everyone))

    (peer,) = pykeen(
        "evaluation", known=known, test=test, entities=encoded.entities, relations=encoded.relations.detach()
    )
    ours, theirs = evaluate(), peer["metrics"]
    if not all(math.isclose(ours[name], theirs[name], rel_tol=1e-3) for name in ours):
        raise RuntimeError(f"Our metrics are {ours}, and PyKEEN's are {theirs}.")
    figures = {
        "PyKEEN MRR": f"{theirs['mrr']:.5f}",
        "kgdgl MRR": f"{ours['mrr']:.5f}",
        "PyKEEN's batch": peer["batch"],
    }
    yield {**figures, **compared(briefly(evaluate, 1.0), Timing(peer["samples"]))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help="any of epoch, race, evaluation; all by default")
    parser.add_argument("--seconds", type=float, default=60, help="how long each of PyKEEN's models trains")
    args = parser.parse_args()
    tables = {
        "epoch": (epoch_rows(), EPOCH),
        "race": (race_rows(args.seconds), RACE),
        "evaluation": (evaluation_rows(), EVALUATION),
    }
    for name in args.tables or tables:
        rows, method = tables[name]
        try:
            report(f"pykeen-{name}", list(rows), method)
        except MissingPeer as why:
            report(f"pykeen-{name}", [{"PyKEEN": str(why)}])


if __name__ == "__main__":
    main()
