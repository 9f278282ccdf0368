"""A trained link predictor, which answers by name."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from kgdgl.answers.naming import candidate_ids, checked_k, checked_rule, sample_queries
from kgdgl.answers.predictor import Predictor
from kgdgl.answers.similarity import similar_entities
from kgdgl.data.splits import HeldOut
from kgdgl.errors import InputError
from kgdgl.links import saving
from kgdgl.links.frames import Predictions, read_asked, read_scored, scored_frame
from kgdgl.links.metrics import Ranked, tested
from kgdgl.links.model.link_model import LinkModel
from kgdgl.links.options import LinkOptions
from kgdgl.links.state import LinkState
from kgdgl.store.saved import Contents, Saved
from kgdgl.tables.spelling import qualified


@dataclass(frozen=True, eq=False)
class LinkPredictor(Predictor):
    """In a query, `graph` takes the place of the model's graph, and `facts` are added to it."""

    state: LinkState
    options: LinkOptions

    @property
    def module(self) -> LinkModel:  # type: ignore[override]
        return self.state.module

    def on(self, facts: Any = None, graph: Any = None) -> Self:
        """The same weights, on another `graph`, with more `facts`, or both."""
        if facts is None and graph is None:
            return self
        from kgdgl.links.extension import with_facts, with_graph

        known = self.state.facts if graph is None else with_graph(self.state.facts, graph, self.options)
        known = known if facts is None else with_facts(known, facts, self.options)
        return dataclasses.replace(self, state=self.state.on(known))

    def predict(
        self,
        head: Any = None,
        relation: Any = None,
        tail: Any = None,
        k: int = 10,
        *,
        queries: Any = None,
        candidates: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
        facts: Any = None,
        graph: Any = None,
    ) -> pd.DataFrame:
        """The best `k` tails for a head, or heads for a tail; or the same for each row of `queries`."""
        if queries is None and (relation is None or (head is None) == (tail is None)):
            raise InputError("Give a relation and either a head or a tail, or else queries.")
        if queries is not None and any(name is not None for name in (head, relation, tail)):
            raise InputError("Give queries, or else a relation and a head or a tail, but not both.")
        model = self.on(facts, graph)
        if queries is None and checked_rule(unknown) != "error":
            cells = ["?" if name is None else qualified(name) for name in (head, relation, tail)]
            queries = pd.DataFrame([cells], columns=["head", "relation", "tail"])
        if queries is not None:
            batches = model.predict_batches(
                queries, k, candidates=candidates, type=type, include_known=include_known, unknown=unknown
            )
            return pd.concat(batches, ignore_index=True)
        known, end = model.state.facts, int(head is None)
        kind = known.relations.id(relation, "relation")
        asked = np.array([[known.end_id((head, tail)[end], kind, end), kind + end * len(known.relations)]])
        return model._predictions(asked, k, candidates, type, include_known).frame(asked)

    def predict_batches(
        self,
        queries: Any,
        k: int = 10,
        *,
        candidates: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
        facts: Any = None,
        graph: Any = None,
    ) -> Iterator[pd.DataFrame]:
        """`predict` for triples with "?" as the head or the tail, in frames of bounded size."""
        model = self.on(facts, graph)
        asked, subjects = read_asked(queries, model.state.facts, checked_rule(unknown), self.options)
        return model._predictions(asked, k, candidates, type, include_known).batches(asked, subjects)

    def score(
        self, triples: Any, *, direction: str = "tail", facts: Any = None, graph: Any = None
    ) -> pd.DataFrame:
        """Each triple's score, in the order given, as the answer to a query for its tail or its head."""
        state = self.on(facts, graph).state
        ids = read_scored(triples, state.facts, self.options)
        return scored_frame(state, ids, state.facts.directed(ids, direction))

    def explain(
        self,
        head: Any,
        relation: Any,
        tail: Any,
        k: int = 10,
        *,
        direction: str = "tail",
        facts: Any = None,
        graph: Any = None,
    ) -> pd.DataFrame:
        """The `k` paths that add most to a link's score, with a row for each of their edges."""
        from kgdgl.links.reasons import explanation

        state = self.on(facts, graph).state
        known, kind = state.facts, state.facts.relations.id(relation, "relation")
        triple = np.array([[known.end_id(head, kind, 0), kind, known.end_id(tail, kind, 1)]])
        return explanation(state, known.directed(triple, direction)[0], checked_k(k))

    def similar(
        self, entity: Any, k: int = 10, *, candidates: Any = None, type: str | None = None
    ) -> pd.DataFrame:
        """The `k` entities whose vectors are nearest to one's, by cosine."""
        vectors = self.state.encoded.entities.detach()
        return similar_entities(
            vectors, self.state.taught.entities, entity, k, candidates, type, self.options
        )

    def evaluate(
        self,
        test: Any = None,
        *,
        candidates: Any = None,
        type: str | None = None,
        negatives: Any = None,
        facts: Any = None,
        graph: Any = None,
    ) -> dict[str, Any]:
        """Filtered metrics on `test` or the part held out in training, or against supplied `negatives`."""
        if negatives is None:
            return self.on(facts, graph)._filtered_metrics(test, candidates, type)
        from kgdgl.links.supplied_negatives import read_negatives

        if any(value is not None for value in (test, candidates, type)):
            raise InputError(
                "Supplied negatives bring their own test triples and candidates. Give them alone."
            )
        state = self.on(facts, graph).state
        supplied = read_negatives(negatives, state.facts.entities, state.facts.relations, self.options)
        return {
            "split": "supplied negatives",
            **state.exam().against(*supplied).metrics(len(state.facts.relations)),
        }

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        vectors = self.state.encoded.entities.detach().cpu().numpy()
        vectors.flags.writeable = False  # queries read the same memory
        return self.state.taught.entities.frame(), vectors

    def breakdown(self) -> pd.DataFrame:
        facts = self.state.facts
        return self._held_out_ranks.by_relation(facts.relations) if facts.held_out else pd.DataFrame()

    def sample_answers(self) -> pd.DataFrame:
        from kgdgl.links.reasons import with_best_paths

        facts = self.state.facts
        rows = facts.held_out.rows if len(facts.held_out.rows) else facts.train.triples.numpy()
        asked = rows[sample_queries(len(rows)), :2]
        predictions = Predictions(self.state, None, 5)
        return predictions.frame(asked) if self.module.paths is None else with_best_paths(predictions, asked)

    def refreshed(self) -> Self:
        return dataclasses.replace(self, state=dataclasses.replace(self.state, stored=None))

    def contents(self) -> Contents:
        return saving.contents_of(self.state)

    @classmethod
    def restored(cls, saved: Saved, options: LinkOptions, device: torch.device) -> Self:
        return cls(saving.restored(saved, options, device), options)

    def _filtered_metrics(self, test: Any, candidates: Any, type: str | None) -> dict[str, Any]:
        from kgdgl.links.data import read_test_triples

        facts = self.state.facts
        if test is None:
            part, split = self._held_out, facts.split
        else:
            train = facts.train.triples.numpy()
            part, split = (
                read_test_triples(test, facts.entities, facts.relations, train, self.options),
                "test",
            )
        if test is not None and (taught := self.state.taught).graph is not facts.train:
            part = part.beyond(
                taught.triples_among(facts.entities), "test facts", "facts that the tables learnt"
            )
        plain = test is None and candidates is None and type is None
        ranks = self._held_out_ranks if plain else self._ranked(part, candidates, type, is_known=test is None)
        counts = {"triples": len(part), "unknown": len(part.unknown)}
        if test is None and len(part) < len(facts.held_out):
            counts["sampled_from"] = len(facts.held_out)
        return {"split": split, **ranks.metrics(len(facts.relations)), **counts}

    @property
    def _held_out(self) -> HeldOut:
        facts = self.state.facts
        if not facts.held_out:
            raise InputError(
                "No fact of this graph was held out, so give the facts to test it on: --test FILE."
            )
        return tested(facts.held_out, len(facts.entities), self.options)

    @cached_property
    def _held_out_ranks(self) -> Ranked:
        return self._ranked(self._held_out, None, None, is_known=True)

    def _ranked(self, part: HeldOut, candidates: Any, type: str | None, is_known: bool) -> Ranked:
        facts, kinds = self.state.facts, part.rows[:, 1]
        allowed = self._candidates(candidates, type, [kinds, kinds + len(facts.relations)])
        known = facts.known if is_known else facts.known.joined(part.rows)
        return self.state.exam().filtered(part, torch.from_numpy(allowed).to(known.device), known)

    def _candidates(self, candidates: Any, type: str | None, relations: Any) -> np.ndarray:
        facts = self.state.facts
        return candidate_ids(
            facts.entities, candidates, type, "entity", self.options, facts.answer_type(relations)
        )

    def _predictions(
        self, asked: np.ndarray, k: int, candidates: Any, type: str | None, include_known: bool
    ) -> Predictions:
        chosen = (
            None if candidates is None and type is None else self._candidates(candidates, type, asked[:, 1])
        )
        return Predictions(self.state, chosen, checked_k(k), include_known)
