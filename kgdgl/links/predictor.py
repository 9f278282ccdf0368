"""A trained link predictor, which answers by name."""

import copy
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch

from kgdgl.answers.dgl_graph import ModelGraph
from kgdgl.answers.held_out import beside_test, checked_split, chosen_part, split_frames
from kgdgl.answers.naming import candidate_ids, checked_k, checked_rule, sample_queries
from kgdgl.answers.predictor import Predictor
from kgdgl.answers.similarity import similar_entities
from kgdgl.data.splits import HeldOut, reported
from kgdgl.errors import InputError
from kgdgl.links import saving
from kgdgl.links.frames import Predictions, read_asked, read_scored, scored_frame
from kgdgl.links.graph import LinkGraph
from kgdgl.links.metrics import Exam, Ranked, tested, tested_beside
from kgdgl.links.model.link_model import LinkModel
from kgdgl.links.options import LinkOptions
from kgdgl.links.state import LinkState
from kgdgl.store.saved import Contents, Saved
from kgdgl.tables.spelling import qualified


@dataclass(frozen=True, eq=False)
class LinkPredictor(Predictor):
    """In a query, `graph` takes the place of the model's graph, and `facts` are added to it.

    stored_valid: `_beside_test`, where a saved model holds it.
    """

    state: LinkState
    options: LinkOptions
    stored_valid: dict[str, Any] | None = None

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
        return dataclasses.replace(self, state=self.state.on(known), stored_valid=None)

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
        split: str | None = None,
        candidates: Any = None,
        type: str | None = None,
        negatives: Any = None,
        facts: Any = None,
        graph: Any = None,
    ) -> dict[str, Any]:
        """Filtered metrics on `test` or a `split` held out in training, or against supplied `negatives`."""
        split = checked_split(split, test, negatives)
        if negatives is None and test is None:
            return self.on(facts, graph)._held_out_metrics(split, candidates, type)
        if negatives is None:
            return self.on(facts, graph)._test_metrics(test, candidates, type)
        from kgdgl.links.supplied_negatives import read_negatives

        if any(value is not None for value in (test, candidates, type)):
            raise InputError(
                "Supplied negatives bring their own test triples and candidates. Give them alone."
            )
        state = self.on(facts, graph).state
        supplied = read_negatives(negatives, state.facts.entities, state.facts.relations, self.options)
        return {
            "split": "supplied negatives",
            **state.exam.against(*supplied).metrics(len(state.facts.relations)),
        }

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        vectors = self.state.encoded.entities.detach().cpu().numpy()
        vectors.flags.writeable = False  # queries read the same memory
        return self.state.taught.entities.frame(), vectors

    def model_graph(self) -> ModelGraph:
        facts, rows = self.state.facts, self.state.rows
        own = np.arange(len(facts.entities)) if rows is None else rows.cpu().numpy()
        return ModelGraph(facts.entities, facts.relations, facts.graph.triples.numpy(), own)

    def breakdown(self) -> pd.DataFrame:
        facts = self.state.facts
        return self._reported[0].by_relation(facts.relations) if facts.held_out else pd.DataFrame()

    def split(self) -> dict[str, pd.DataFrame]:
        facts = self.state.facts
        columns = {"head": facts.entities, "relation": facts.relations, "tail": facts.entities}
        train, known = facts.train.triples.numpy(), facts.known.triples.numpy()
        return split_frames(columns, train, facts.valid, facts.test, known)

    def sample_answers(self) -> pd.DataFrame:
        from kgdgl.links.reasons import with_best_paths

        facts = self.state.facts
        rows = facts.held_out.rows if len(facts.held_out.rows) else facts.train.triples.numpy()
        asked = rows[sample_queries(len(rows)), :2]
        predictions = Predictions(self.state, None, 5)
        return predictions.frame(asked) if self.module.paths is None else with_best_paths(predictions, asked)

    def refreshed(self) -> Self:
        return dataclasses.replace(
            self, state=dataclasses.replace(self.state, stored=None), stored_valid=None
        )

    def contents(self) -> Contents:
        contents = saving.contents_of(self.state)
        valid = vars(self).get("_beside_test", self.stored_valid)  # a save does not measure it afresh
        return dataclasses.replace(contents, facts={**contents.facts, "beside_test": valid})

    @classmethod
    def restored(cls, saved: Saved, options: LinkOptions, device: torch.device) -> Self:
        return cls(saving.restored(saved, options, device), options, saved.facts.get("beside_test"))

    def _test_metrics(self, test: Any, candidates: Any, type: str | None) -> dict[str, Any]:
        from kgdgl.links.data import read_test_triples

        facts, taught = self.state.facts, self.state.taught
        train = facts.train.triples.numpy()
        part = read_test_triples(test, facts.entities, facts.relations, train, self.options)
        if taught.graph is not facts.train:
            part = part.beyond(
                taught.triples_among(facts.entities), "test facts", "facts that the tables learnt"
            )
        ranks = self._ranked(self.state.exam, part, facts.known.joined(part.rows), candidates, type)
        plain = candidates is None and type is None and taught.graph is facts.train
        return self._figures("test", ranks, part, part) | (copy.deepcopy(self._beside_test) if plain else {})

    def _held_out_metrics(self, split: str | None, candidates: Any, type: str | None) -> dict[str, Any]:
        facts = self.state.facts
        name, whole = chosen_part(split, facts.valid, facts.test)
        if not whole:
            raise InputError(
                "No fact of this graph was held out, so give the facts to test it on: --test FILE."
            )
        if whole is facts.held_out and candidates is None and type is None:
            return copy.deepcopy(self._reported[1])
        part = tested(whole, facts.withheld, len(facts.entities), self.options)
        ranks = self._ranked(self.state.exam, part, facts.known, candidates, type)
        return self._figures(name, ranks, part, whole)

    @cached_property
    def _reported(self) -> tuple[Ranked, dict[str, Any]]:
        """The ranks and the metrics of a run, with the validation figures beside the test's."""
        facts = self.state.facts
        name, whole = reported(facts.valid, facts.test)
        part = tested(whole, facts.withheld, len(facts.entities), self.options)
        ranks = self._ranked(self.state.exam, part, facts.known)
        return ranks, self._figures(name, ranks, part, whole) | (self._beside_test if facts.test else {})

    @cached_property
    def _beside_test(self) -> dict[str, Any]:
        facts = self.state.facts
        if self.stored_valid or not facts.valid:
            return self.stored_valid or {}
        part = tested_beside(facts.valid, len(facts.entities), self.options)
        ranks = self._ranked(dataclasses.replace(self.state.exam, baselines={}), part, facts.known)
        return beside_test(self._figures("validation", ranks, part, facts.valid))

    def _figures(self, split: str, ranks: Ranked, part: HeldOut, whole: HeldOut) -> dict[str, Any]:
        counts = {"triples": len(part), "unknown": len(part.unknown)}
        if len(part) < len(whole):
            counts["sampled_from"] = len(whole)
        return {"split": split, **ranks.metrics(len(self.state.facts.relations)), **counts}

    def _ranked(
        self, exam: Exam, part: HeldOut, known: LinkGraph, candidates: Any = None, type: str | None = None
    ) -> Ranked:
        kinds = part.rows[:, 1]
        allowed = self._candidates(candidates, type, [kinds, kinds + known.num_relations])
        return exam.filtered(part, torch.from_numpy(allowed).to(known.device), known)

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
