"""Every public feature's time on small and large generated inputs, in the library and on the command line."""

import argparse
import functools
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import kgdgl
from bench import feature_inputs
from bench.feature_inputs import Inputs
from bench.latency import process
from bench.results import report
from bench.steps import briefly, timed_step
from kgdgl.graph import GraphIndex
from kgdgl.nn.kgcn import AGGREGATORS

SIZES = {"small": feature_inputs.small, "large": feature_inputs.large}
DIM = 128
INPUTS = """Small: the demo's 400 films and 600 viewers, and 200 graphs of ten nodes. Large: a planted graph
of 50,000 entities and 500,000 triples with 10,000 labels; 540,000 likes of 17,000 items by 5,500 users,
with 500,000 triples; and 10,000 graphs."""
FEATURES = f"""{INPUTS} Library times are medians of three calls or more, on a model that is already loaded.
A command is run once, and includes starting Python and importing torch. Training is one epoch, from text to
a saved model."""
STEPS = f"""The training loop's own step on the same inputs, with default options but those named, and {DIM}
dimensions for links and recommenders. The default batch follows from the input, so the time of an epoch is
given too."""


@dataclass(frozen=True)
class Feature:
    """A call of the library and the arguments of a command. Either may be absent."""

    name: str
    call: Callable[[], object] | None = None
    command: tuple[object, ...] = ()


def reading(files: Inputs) -> Iterator[Feature]:
    def read() -> Any:
        return kgdgl.KnowledgeGraph.read(files.triples)

    kg = read()
    triples, sizes = torch.tensor(kg.triples), (len(kg.entities), len(kg.relations))
    yield Feature("read triples", read, ("inspect", "--triples", files.triples))
    yield Feature("read interactions", lambda: kgdgl.Interactions.read(files.likes))
    yield Feature("index the graph", lambda: GraphIndex.from_triples(triples, *sizes).incoming)
    yield Feature("read triples into a DGL heterograph", lambda: read().graph)


def saved(name: str, out: Path, *training: object, test: Path | None = None) -> Iterator[Feature]:
    """The command that trains a model into `out`, and what every model can do then.

    A classifier needs a `test`: without one it only repeats its saved figures.
    """
    yield Feature(f"{name}: train", None, ("train", name, *training, "--epochs", 1, "--out", out))
    yield Feature(f"{name}: load", lambda: kgdgl.load(out))
    evaluate, flags = functools.partial(kgdgl.load(out).evaluate, test), ("--test", test) if test else ()
    yield Feature(f"{name}: evaluate", evaluate, ("evaluate", out, *flags))
    if not test:
        model, parts = kgdgl.load(out), out.with_name(f"{name}-split")
        yield Feature(f"{name}: evaluate on validation", lambda: model.evaluate(split="valid"))
        command = "export", out, "--split", "--out", parts, "--overwrite"
        yield Feature(f"{name}: export the split", lambda: model.export_split(parts, True), command)
        yield Feature(f"{name}: to a DGL graph", model.to_dgl)


def links(files: Inputs) -> Iterator[Feature]:
    out, vectors = files.folder / "links", files.folder / "vectors.parquet"
    yield from saved("compgcn", out, "--triples", files.triples, "--dim", DIM)
    model = kgdgl.load(out)
    facts = model.sample_answers()[["head", "relation", "tail"]]
    head, relation, tail = facts.iloc[0]
    query, many = ("--head", head, "--relation", relation), facts.sample(1000, replace=True, random_state=0)
    yield Feature("compgcn: one query", lambda: model.predict(head, relation), ("predict", out, *query))
    yield Feature("compgcn: 1,000 queries", lambda: model.predict(queries=many.assign(tail="?")))
    yield Feature("compgcn: with known answers", lambda: model.predict(head, relation, include_known=True))
    new = pd.DataFrame({"head": ["newcomer"], "relation": [relation], "tail": [tail]})
    new.to_csv(more := files.folder / "more.csv", index=False)
    command = "predict", out, "--head", "newcomer", "--relation", relation, "--facts", more
    yield Feature("compgcn: a new entity", lambda: model.predict("newcomer", relation, facts=new), command)
    yield Feature("compgcn: another graph", lambda: model.predict(head, relation, graph=files.triples))
    yield Feature("compgcn: score 1,000 triples", lambda: model.score(many))
    yield Feature(
        "compgcn: explain",
        lambda: model.explain(head, relation, tail),
        ("explain", out, *query, "--tail", tail),
    )
    yield Feature("compgcn: similar", lambda: model.similar(head), ("similar", out, "--entity", head))
    yield Feature(
        "compgcn: export",
        lambda: model.export(vectors, True),
        ("export", out, "--out", vectors, "--overwrite"),
    )


def recommendations(files: Inputs) -> Iterator[Feature]:
    out, top = files.folder / "likes", files.folder / "top.parquet"
    yield from saved(
        "kgcn", out, "--interactions", files.likes, "--triples", files.item_triples, "--dim", DIM
    )
    model = kgdgl.load(out)
    user, item = model.sample_answers()[["user", "item"]].iloc[0]
    some, book = files.folder / "users.csv", files.folder / "top.xlsx"
    model.split()["train"][["user"]].drop_duplicates()[:1000].to_csv(some, index=False)
    yield Feature("kgcn: one user", lambda: model.recommend([user]), ("recommend", out, "--user", user))
    yield Feature("kgcn: all users", model.recommend, ("recommend", out, "--all", "--output", top))
    yield Feature(
        "kgcn: 1,000 users or fewer to a workbook",
        None,
        ("recommend", out, "--users", some, "--output", book),
    )
    yield Feature("kgcn: a history", lambda: model.recommend(history=[item]))
    command = "similar", out, "--all", "--output", top
    yield Feature("kgcn: all items' neighbours", lambda: model.similar(all=True), command)
    yield Feature(
        "kgcn: explain", lambda: model.explain(user, item), ("explain", out, "--user", user, "--item", item)
    )


def classes(files: Inputs) -> Iterator[Feature]:
    nodes, graphs = files.folder / "node-classes", files.folder / "graph-classes"
    yield from saved(
        "node-classifier", nodes, "--triples", files.triples, "--labels", files.labels, test=files.labels
    )
    model = kgdgl.load(nodes)
    entity = model.sample_answers()["entity"].iloc[0]
    yield Feature(
        "node-classifier: one entity", lambda: model.predict([entity]), ("predict", nodes, "--entity", entity)
    )
    yield from saved("graph-classifier", graphs, "--graphs", files.graphs, test=files.graphs)
    every = functools.partial(kgdgl.load(graphs).predict, files.graphs)
    yield Feature("graph-classifier: all graphs", every, ("predict", graphs, "--graphs", files.graphs))


def feature_times(files: Inputs) -> Iterator[tuple[str, dict[str, Any]]]:
    for family in (reading, links, recommendations, classes):
        for feature in family(files):
            library, began = feature.call and briefly(feature.call, 0.05), time.perf_counter()
            if feature.command:
                process("-m", "kgdgl", *feature.command)()
            yield (
                feature.name,
                {"library": library, "command s": time.perf_counter() - began if feature.command else None},
            )


def fits(files: Inputs) -> Iterator[tuple[Any, dict[str, Any], tuple[Any, ...]]]:
    """A class, the options that set it apart, and what it is fitted to."""
    kg = kgdgl.KnowledgeGraph.read(files.triples)
    likes = kgdgl.Interactions.read(files.likes), kgdgl.KnowledgeGraph.read(files.item_triples)
    yield from ((kgdgl.CompGCN, {"composition": name}, (kg,)) for name in ("sub", "mult", "corr"))
    yield from ((kgdgl.CompGCN, {"decoder": name}, (kg,)) for name in ("distmult", "transe", "conve"))
    yield from (
        (kgdgl.KGCN, {"aggregator": name, "hops": hops}, likes) for name in AGGREGATORS for hops in (1, 2, 3)
    )
    yield from (
        (kgdgl.KGNNLS, {"hops": hops, "ls_weight": weight}, likes) for hops in (1, 2) for weight in (0, 0.1)
    )
    yield kgdgl.NodeClassifier, {}, (kg, files.labels)
    yield kgdgl.GraphClassifier, {}, (files.graphs,)


def step_times(files: Inputs) -> Iterator[tuple[str, dict[str, Any]]]:
    for kind, options, data in fits(files):
        width = {} if kind in (kgdgl.NodeClassifier, kgdgl.GraphClassifier) else {"dim": DIM}
        task = kind(epochs=1, device="cpu", **width, **options)
        step = timed_step(functools.partial(task.fit, *data))
        name = ", ".join([kind.__name__, *(f"{option}={value}" for option, value in options.items())])
        yield name, {"batch": step.batch, "step": step.time, "epoch s": step.epoch.median}


def main() -> None:
    tables = {"features": (feature_times, FEATURES), "steps": (step_times, STEPS)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", nargs="+", choices=tables, default=list(tables))
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    args = parser.parse_args()
    logging.getLogger("kgdgl").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        inputs = {size: SIZES[size](Path(tempfile.mkdtemp(dir=folder))) for size in args.sizes}
        for table in args.tables:
            (times, method), rows = tables[table], dict[str, dict[str, Any]]()
            for size, files in inputs.items():
                for name, figures in times(files):
                    rows.setdefault(name, {"Work": name}).update(
                        {f"{size}: {key}": value for key, value in figures.items()}
                    )
            report(table, list(rows.values()), method)


if __name__ == "__main__":
    main()
