"""A link predictor's answers as tables of names."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.naming import details, query_batches
from kgdgl.links.answers import LinkAnswers
from kgdgl.links.options import LinkOptions
from kgdgl.links.queries import Queries
from kgdgl.links.record import LinkRecord

log = logging.getLogger("kgdgl")


def triple_frame(record: LinkRecord, triples: np.ndarray, figures: dict[str, np.ndarray]) -> pd.DataFrame:
    """The names of `triples` [n, 3], then `figures`, then any types and titles."""
    (heads, kinds, tails), entities = triples.T, record.entities
    names = {
        "head": entities.names_of(heads),
        "relation": record.relations.names_of(kinds),
        "tail": entities.names_of(tails),
    }
    more = details("head", entities, heads) | details("tail", entities, tails)
    return pd.DataFrame(names | figures | more | details("relation", record.relations, kinds))


@dataclass(frozen=True)
class Predictions:
    """The best `k` of `candidates` for any queries."""

    answers: LinkAnswers
    candidates: Tensor
    k: int
    include_known: bool
    any_type: bool

    def frame(self, asked: np.ndarray, subjects: np.ndarray | None = None) -> pd.DataFrame:
        """asked: [queries, 2], a subject and a relation or its inverse; subjects: names for id -1."""
        record = self.answers.record
        queries = Queries(*torch.tensor(asked, device=self.answers.device).unbind(1))
        found = self.answers.best(
            queries, min(self.k, len(self.candidates)), self.candidates, self.include_known, self.any_type
        )
        answers, scores = (part.cpu().numpy() for part in found)
        rows, places = np.nonzero(answers >= 0)
        inverse, kinds = np.divmod(asked[rows, 1], len(record.relations))
        triples = np.stack([asked[rows, 0], kinds, answers[rows, places]], axis=1)
        triples = np.where(inverse[:, None], triples[:, ::-1], triples)
        frame = triple_frame(record, triples.clip(0), {"score": scores[rows, places], "rank": places + 1})
        for position, end in (0, "head"), (2, "tail"):
            if subjects is not None and (strange := triples[:, position] < 0).any():
                frame.loc[strange, frame.columns.str.startswith(end)] = None
                frame.loc[strange, end] = subjects[rows[strange]]
        return frame

    def batches(self, asked: np.ndarray, subjects: np.ndarray) -> Iterator[pd.DataFrame]:
        """`frame`, in parts of bounded size."""
        for rows in query_batches(len(asked), min(self.k, len(self.candidates))):
            yield self.frame(asked[rows], subjects[rows])


def read_asked(
    queries: Any, record: LinkRecord, unknown: str, options: LinkOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Triples with "?" for an end, as `Predictions` takes them. unknown: what an unknown name gets."""
    from kgdgl.data.queries import ASKED, read_queries

    lookup = read_queries(queries, record.entities, record.relations, options)
    heads, kinds, tails = lookup.under(unknown).T
    inverse, names = heads == ASKED, lookup.frame()
    asked = np.stack([np.where(inverse, tails, heads), kinds + len(record.relations) * inverse], axis=1)
    kept = (kinds >= 0) & ((asked[:, 0] >= 0) | (unknown == "popular"))
    if not kept.all():
        log.warning("Skipped %d queries with an unknown name.", (~kept).sum())
    return asked[kept], names["tail"].where(inverse, names["head"])[kept].to_numpy()
