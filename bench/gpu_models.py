"""A fit of each model on random data, which serves to time a step but has nothing to learn."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import kgdgl


@dataclass(frozen=True)
class Generated:
    entities: int
    relations: int
    facts: int

    def triples(self) -> pd.DataFrame:
        return self._names(
            head=("e", self.entities), relation=("r", self.relations), tail=("e", self.entities)
        )

    def likes(self) -> pd.DataFrame:
        return self._names(user=("u", self.entities // 4), item=("e", self.entities // 2))

    def labels(self) -> pd.DataFrame:
        entities = self.triples()["head"].unique()
        return pd.DataFrame({"entity": entities, "label": np.resize(["a", "b"], len(entities))})

    def graphs(self, folder: Path) -> Path:
        """Writes a TU folder of graphs of ten nodes each."""
        random, graphs = np.random.default_rng(0), self.entities // 2
        parts = {
            "A": 1 + 10 * np.arange(graphs).repeat(20)[:, None] + random.integers(10, size=(20 * graphs, 2)),
            "graph_indicator": 1 + np.arange(graphs).repeat(10),
            "graph_labels": np.arange(graphs) % 2,
            "node_labels": random.integers(5, size=10 * graphs),
        }
        for name, numbers in parts.items():
            np.savetxt(folder / f"random_{name}.txt", numbers, "%d", delimiter=",")
        return folder

    def _names(self, **columns: tuple[str, int]) -> pd.DataFrame:
        random = np.random.default_rng(0)
        drawn = {
            name: prefix + pd.Series(random.integers(count, size=self.facts)).astype(str)
            for name, (prefix, count) in columns.items()
        }
        return pd.DataFrame(drawn).drop_duplicates()


def fits(device: str, size: float) -> Iterator[tuple[str, Callable[[], object]]]:
    """At a size of 1 the graph has about the shape of FB15k-237."""
    data = Generated(40 + int(15_000 * size), 3 + int(234 * size), 200 + int(300_000 * size))
    triples, likes, options = data.triples(), data.likes(), {"device": device}
    untried = {"regularization": 0.03, "layer_start": "random", **options}  # so that no trials come first
    yield "CompGCN", partial(kgdgl.CompGCN(paths=0, **untried).fit, triples)
    yield "CompGCN, sampled", partial(kgdgl.CompGCN(neighbors=8, **untried).fit, triples)
    yield "CompGCN, paper preset", partial(kgdgl.CompGCN(preset="paper", **options).fit, triples)
    for model in (kgdgl.KGCN, kgdgl.KGNNLS):
        yield model.__name__, partial(model(**options).fit, likes, triples)
        yield f"{model.__name__}, paper preset", partial(model(preset="paper", **options).fit, likes, triples)
    yield "NodeClassifier", partial(kgdgl.NodeClassifier(**options).fit, triples, data.labels())
    with tempfile.TemporaryDirectory() as folder:
        yield "GraphClassifier", partial(kgdgl.GraphClassifier(**options).fit, data.graphs(Path(folder)))
