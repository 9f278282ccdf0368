"""A link predictor's questions and answers, as tables of names."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.naming import details, query_batches
from kgdgl.errors import InputError
from kgdgl.links.baselines import RelationFrequency
from kgdgl.links.facts import LinkFacts
from kgdgl.links.options import LinkOptions
from kgdgl.links.queries import Queries
from kgdgl.links.ranks import best_answers, best_known
from kgdgl.links.state import LinkState
from kgdgl.ops.membership import are_known

if TYPE_CHECKING:
    from kgdgl.data.lookups import Lookup

log = logging.getLogger("kgdgl")


def triple_frame(facts: LinkFacts, triples: np.ndarray, figures: dict[str, Any]) -> pd.DataFrame:
    """The names of `triples` [n, 3], then `figures`, then any types and titles."""
    (heads, kinds, tails), entities = triples.T, facts.entities
    names = {
        "head": entities.names_of(heads),
        "relation": facts.relations.names_of(kinds),
        "tail": entities.names_of(tails),
    }
    more = details("head", entities, heads) | details("tail", entities, tails)
    return pd.DataFrame(names | figures | more | details("relation", facts.relations, kinds))


def scored_frame(state: LinkState, triples: np.ndarray, asked: np.ndarray) -> pd.DataFrame:
    """`triples` with the scores of `asked`: each one's subject, relation or inverse, and answer."""
    subjects, relations, answers = torch.tensor(asked, device=state.facts.train.device).unbind(1)
    scores = state.scorer.scores_of(Queries(subjects, relations), answers[:, None])[:, 0].cpu().numpy()
    return triple_frame(state.facts, triples, {"score": scores, "probability": state.probabilities(scores)})


@dataclass(frozen=True)
class Predictions:
    """The best `k` of `candidates` for any queries. Without candidates, of the type that a relation takes."""

    state: LinkState
    candidates: np.ndarray | None
    k: int
    include_known: bool = False

    def frame(self, asked: np.ndarray, subjects: np.ndarray | None = None) -> pd.DataFrame:
        """asked: [queries, 2], a subject and a relation or its inverse; subjects: names for id -1."""
        answers, scores = self.best(asked)
        rows, places = np.nonzero(answers >= 0)
        inverse, kinds = np.divmod(asked[rows, 1], len(self.state.facts.relations))
        triples = np.stack([asked[rows, 0], kinds, answers[rows, places]], axis=1)
        triples = np.where(inverse[:, None], triples[:, ::-1], triples)
        scores = scores[rows, places]
        chances = np.where(asked[rows, 0] >= 0, self.state.probabilities(scores), np.float32("nan"))
        figures = {"score": scores, "rank": places + 1, "probability": chances}
        if self.include_known:
            figures["known"] = self._are_known(asked, answers)[rows, places]
        frame = triple_frame(self.state.facts, triples.clip(0), figures)
        for position, end in (0, "head"), (2, "tail"):
            if subjects is not None and (strange := triples[:, position] < 0).any():
                frame.loc[strange, frame.columns.str.startswith(end)] = None
                frame.loc[strange, end] = subjects[rows[strange]]
        return frame

    def batches(self, asked: np.ndarray, subjects: np.ndarray) -> Iterator[pd.DataFrame]:
        """`frame`, in parts of bounded size."""
        for rows in query_batches(len(asked), self._width):
            yield self.frame(asked[rows], subjects[rows])

    @property
    def _width(self) -> int:
        return min(self.k, len(self.state.facts.entities if self.candidates is None else self.candidates))

    def best(self, asked: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each query's best answers, padded with -1, and their scores. Subject -1 gets the baseline's."""
        shape = len(asked), self._width
        answers, scores = np.empty(shape, np.int32), np.empty(shape, np.float32)
        types = (
            self.state.facts.answer_types(asked[:, 1]) if self.candidates is None else np.full(len(asked), -1)
        )
        groups = np.stack([types, asked[:, 0] >= 0], axis=1)
        for type, named in np.unique(groups, axis=0).tolist():
            rows = (groups == (type, named)).all(1)
            found = self._best_of(asked[rows], self._candidates(type), bool(named))
            answers[rows], scores[rows] = (part.cpu().numpy() for part in found)
        return answers, scores

    def _are_known(self, asked: np.ndarray, answers: np.ndarray) -> np.ndarray:
        """Which answers would be left out but for `include_known`."""
        known = self.state.facts.known
        queries = Queries(*torch.tensor(asked.clip(0), device=known.device).unbind(1))
        found = are_known(torch.from_numpy(answers).to(known.device), known.answers(queries))
        return found.cpu().numpy() & (asked[:, :1] >= 0)

    def _best_of(self, asked: np.ndarray, candidates: Tensor, named: bool) -> tuple[Tensor, Tensor]:
        queries = Queries(*torch.tensor(asked, device=candidates.device).unbind(1))
        scorer = self.state.scorer if named else RelationFrequency(self.state.facts.graph)
        facts = self.state.facts
        known = (facts.graph if self.include_known else facts.known).answers(queries) if named else None
        answers = best_answers(scorer, queries, self._width, known, candidates)
        # The exact scores may order two near ties differently from the matrix product that found them.
        scores = scorer.scores_of(queries, answers.clamp(min=0)).masked_fill(answers < 0, -torch.inf)
        if known and self.include_known:
            theirs = best_known(scorer, queries, self._width, known, candidates)
            answers, scores = (torch.cat(both, dim=1) for both in zip(theirs, (answers, scores), strict=True))
        scores, order = scores.sort(dim=1, descending=True, stable=True)
        return answers.gather(1, order[:, : self._width]), scores[:, : self._width]

    def _candidates(self, type: int) -> Tensor:
        device, offsets = self.state.facts.train.device, self.state.facts.entities.offsets
        if self.candidates is not None:
            return torch.from_numpy(self.candidates).to(device)
        first, end = offsets[[0, -1] if type < 0 else [type, type + 1]].tolist()
        return torch.arange(first, end, dtype=torch.int32, device=device)


def read_asked(
    queries: Any, facts: LinkFacts, unknown: str, options: LinkOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Triples with "?" for an end, as `Predictions` takes them. unknown: what an unknown name gets."""
    from kgdgl.data.lookups import ASKED, read_queries

    lookup = read_queries(queries, facts.entities, facts.relations, options)
    heads, kinds, tails = _well_typed(lookup, facts, unknown).T
    inverse, names = heads == ASKED, lookup.frame()
    asked = np.stack([np.where(inverse, tails, heads), kinds + len(facts.relations) * inverse], axis=1)
    kept = (kinds >= 0) & ((asked[:, 0] >= 0) | (unknown == "popular"))
    if not kept.all():
        log.warning("Skipped %d queries with an unknown name.", (~kept).sum())
    return asked[kept], names["tail"].where(inverse, names["head"])[kept].to_numpy()


def read_scored(triples: Any, facts: LinkFacts, options: LinkOptions) -> np.ndarray:
    """The ids of triples, [n, 3]."""
    from kgdgl.data.lookups import read_triples

    return _well_typed(read_triples(triples, facts.entities, facts.relations, options), facts, "error")


def _well_typed(lookup: "Lookup", facts: LinkFacts, unknown: str) -> np.ndarray:
    """An entity of a type that its relation never takes counts as an unknown name."""
    ids = lookup.under(unknown).copy()
    mistyped = facts.mistyped(ids)
    if unknown == "error" and mistyped.any():
        row, end = np.argwhere(mistyped)[0].tolist()
        problem = facts.type_problem(int(ids[row, 2 * end]), int(ids[row, 1]), end)
        raise InputError(f"{lookup.columns[2 * end].where(row)}: {problem}")
    ids[:, ::2][mistyped] = -1
    return ids
