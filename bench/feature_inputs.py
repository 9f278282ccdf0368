"""The generated files on which bench.features times everything."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bench.gpu_models import Generated
from bench.planted import write_planted
from bench.recommenders.scale import write_graph, write_likes
from kgdgl.synthetic.films import write_films


@dataclass(frozen=True)
class Inputs:
    """`triples` and `labels` are of one graph; `likes` are of the items in `item_triples`."""

    folder: Path
    triples: Path
    labels: Path
    likes: Path
    item_triples: Path
    graphs: Path


def small(folder: Path) -> Inputs:
    """The demo's films."""
    write_films(folder)
    triples = folder / "triples.tsv"
    labels = _labels(folder, pd.read_csv(triples, sep="\t")["head"])
    return Inputs(folder, triples, labels, folder / "clicks.csv", triples, _graphs(folder, 200))


def large(folder: Path) -> Inputs:
    triples, likes, item_triples = folder / "planted.tsv", folder / "likes.csv", folder / "items.csv"
    write_planted(triples, entities=50_000, relations=100, triples=500_000)
    write_likes(likes, 0.04, random := np.random.default_rng(0))
    write_graph(item_triples, random)
    labels = _labels(folder, "Q" + pd.Series(range(10_000)).astype(str))
    return Inputs(folder, triples, labels, likes, item_triples, _graphs(folder, 10_000))


def _labels(folder: Path, entities: pd.Series) -> Path:
    names = entities.unique()
    frame = pd.DataFrame({"entity": names, "label": np.resize(list("abcd"), len(names))})
    frame.to_csv(path := folder / "labels.csv", index=False)
    return path


def _graphs(folder: Path, count: int) -> Path:
    (path := folder / "graphs").mkdir()
    return Generated(2 * count, 0, 0).graphs(path)
