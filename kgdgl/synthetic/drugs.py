"""A typed graph of invented drugs, genes and diseases.

Every entity belongs to a hidden pathway, and nine edges in ten stay inside one, so a drug tends to treat the
diseases whose genes it targets. Like the public biomedical graphs, it numbers each type from 1 and stores
gene interactions in both directions.
"""

import itertools
from pathlib import Path

import numpy as np
import pandas as pd

_PATHWAYS = 25
_COUNTS = {"drug": 200, "gene": 400, "disease": 100}
# head type, relation, tail type, edges drawn for each head
_RELATIONS = (
    ("drug", "targets", "gene", 5),
    ("disease", "associated_with", "gene", 8),
    ("gene", "interacts_with", "gene", 3),
    ("drug", "treats", "disease", 2),
)
_SYLLABLES = tuple(map("".join, itertools.product("bdlmtv", "aeio")))
_ENDINGS = {
    "drug": ("rinib", "zolam", "statin"),
    "gene": ("1", "2", "3"),
    "disease": ("tosis", "ritis", "pathy"),
}


def write_drugs(folder: Path, seed: int = 0) -> None:
    """Write edges.tsv, with a type beside each id, and names.tsv, with a title for each entity."""
    rng = np.random.default_rng(seed)
    edges = pd.concat([_edges(*relation, rng) for relation in _RELATIONS])
    mirrors = edges[edges["relation"] == "interacts_with"].rename(columns={"head": "tail", "tail": "head"})
    folder.mkdir(parents=True, exist_ok=True)
    pd.concat([edges, mirrors]).drop_duplicates().to_csv(folder / "edges.tsv", sep="\t", index=False)
    pd.concat([_names(kind, rng) for kind in _COUNTS]).to_csv(folder / "names.tsv", sep="\t", index=False)


def _edges(head: str, relation: str, tail: str, each: int, rng: np.random.Generator) -> pd.DataFrame:
    """An entity's pathway is its number modulo the number of pathways."""
    heads = np.arange(_COUNTS[head]).repeat(each)
    inside = heads % _PATHWAYS + _PATHWAYS * rng.integers(_COUNTS[tail] // _PATHWAYS, size=len(heads))
    tails = np.where(rng.random(len(heads)) < 0.9, inside, rng.integers(_COUNTS[tail], size=len(heads)))
    edges = pd.DataFrame(
        {"head": heads + 1, "head_type": head, "relation": relation, "tail": tails + 1, "tail_type": tail}
    )
    return edges[(heads != tails) | (head != tail)]


def _names(kind: str, rng: np.random.Generator) -> pd.DataFrame:
    words = ["".join(parts) for parts in itertools.product(_SYLLABLES, _SYLLABLES, _ENDINGS[kind])]
    titles = pd.Series(rng.choice(words, _COUNTS[kind], replace=False))
    titles = titles.str.upper() if kind == "gene" else titles
    return pd.DataFrame({"id": titles.index + 1, "type": kind, "title": titles})
