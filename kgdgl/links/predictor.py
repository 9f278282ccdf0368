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
from kgdgl.answers.predictor import Predictor, unfilled
from kgdgl.answers.similarity import similar_entities
from kgdgl.data.splits import HeldOut
from kgdgl.errors import InputError
from kgdgl.links.baselines import RelationFrequency
from kgdgl.links.facts import LinkFacts
from kgdgl.links.frames import Predictions, read_asked, read_scored, triple_frame
from kgdgl.links.metrics import Exam, Ranked, bounded
from kgdgl.links.model.link_model import LinkModel
from kgdgl.links.model.table_scorer import Encoded
from kgdgl.links.model.tables import TableModel
from kgdgl.links.options import LinkOptions
from kgdgl.links.queries import Queries
from kgdgl.links.scorer import Scorer
from kgdgl.store.model import Contents, Saved
from kgdgl.tables.spelling import qualified

_TEST_PRODUCTS = 1e12  # multiplications that the test after training may take before it uses a sample


@dataclass(frozen=True, eq=False)
class LinkPredictor(Predictor):
    """stored: the entities' vectors on `facts.graph`, where a saved model holds them."""

    module: LinkModel
    options: LinkOptions
    facts: LinkFacts
    stored: Encoded | None = None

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
    ) -> pd.DataFrame:
        """The best `k` tails for a head, or heads for a tail; or the same for each row of `queries`."""
        if queries is None and (relation is None or (head is None) == (tail is None)):
            raise InputError("Give a relation and either a head or a tail, or else queries.")
        if queries is not None and any(name is not None for name in (head, relation, tail)):
            raise InputError("Give queries, or else a relation and a head or a tail, but not both.")
        if queries is None and checked_rule(unknown) != "error":
            cells = ["?" if name is None else qualified(name) for name in (head, relation, tail)]
            queries = pd.DataFrame([cells], columns=["head", "relation", "tail"])
        if queries is not None:
            batches = self.predict_batches(
                queries, k, candidates=candidates, type=type, include_known=include_known, unknown=unknown
            )
            return pd.concat(batches, ignore_index=True)
        kind, end = self.facts.relations.id(relation, "relation"), int(head is None)
        subject = self.facts.end_id((head, tail)[end], kind, end)
        asked = np.array([[subject, kind + end * len(self.facts.relations)]])
        return self._predictions(asked, k, candidates, type, include_known).frame(asked)

    def predict_batches(
        self,
        queries: Any,
        k: int = 10,
        *,
        candidates: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> Iterator[pd.DataFrame]:
        """`predict` for triples with "?" as the head or the tail, in frames of bounded size."""
        asked, subjects = read_asked(queries, self.facts, checked_rule(unknown), self.options)
        return self._predictions(asked, k, candidates, type, include_known).batches(asked, subjects)

    def score(self, triples: Any) -> pd.DataFrame:
        """Each triple's score as the answer to (head, relation, ?), in the order given."""
        ids = read_scored(triples, self.facts, self.options)
        heads, kinds, tails = torch.tensor(ids, device=self.facts.train.device).unbind(1)
        scores = self._scorer.scores_of(Queries(heads, kinds), tails[:, None])[:, 0]
        return triple_frame(self.facts, ids, {"score": scores.cpu().numpy()})

    def explain(self, head: Any, relation: Any, tail: Any, k: int = 10) -> pd.DataFrame:
        """The `k` edges whose messages add most to a link's score."""
        from kgdgl.links.reasons import edge_contributions

        facts, graph = self.facts, self.facts.graph
        if not self.options.layers:
            raise InputError(
                "This model has no graph layers, so no edge enters its scores. Train with --layers 1."
            )
        kind = facts.relations.id(relation, "relation")
        triple = torch.tensor(
            [facts.end_id(head, kind, 0), kind, facts.end_id(tail, kind, 1)], device=graph.device
        )
        edges, contributions = edge_contributions(self.module.tables, graph.index, triple)
        best, places = contributions.topk(min(checked_k(k), len(edges)))
        columns = {"contribution": best.cpu().numpy(), "rank": np.arange(1, len(best) + 1)}
        return triple_frame(facts, graph.triples[edges[places].cpu()].numpy(), columns)

    def similar(
        self, entity: Any, k: int = 10, *, candidates: Any = None, type: str | None = None
    ) -> pd.DataFrame:
        """The `k` entities whose vectors are nearest to one's, by cosine."""
        vectors = self._encoded.entities.detach()
        return similar_entities(vectors, self.facts.entities, entity, k, candidates, type, self.options)

    def evaluate(
        self, test: Any = None, *, candidates: Any = None, type: str | None = None, negatives: Any = None
    ) -> dict[str, Any]:
        """Filtered metrics on `test` or the part held out in training, or against supplied `negatives`."""
        from kgdgl.links.data import read_test_triples
        from kgdgl.links.supplied_negatives import read_negatives

        facts, names = self.facts, (self.facts.entities, self.facts.relations)
        if negatives is not None:
            if any(value is not None for value in (test, candidates, type)):
                raise InputError(
                    "Supplied negatives bring their own test triples and candidates. Give them alone."
                )
            ranks = self._exam().against(*read_negatives(negatives, *names, self.options))
            return {"split": "supplied negatives", **ranks.metrics(len(facts.relations))}
        if test is None:
            part, split = self._held_out, facts.split
        else:
            part, split = read_test_triples(test, *names, facts.train.triples.numpy(), self.options), "test"
        plain = test is None and candidates is None and type is None
        ranks = self._held_out_ranks if plain else self._ranked(part, candidates, type, is_known=test is None)
        counts = {"triples": len(part), "unknown": len(part.unknown)}
        if test is None and len(part) < len(facts.held_out):
            counts["sampled_from"] = len(facts.held_out)
        return {"split": split, **ranks.metrics(len(facts.relations)), **counts}

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        vectors = self._encoded.entities.detach().cpu().numpy()
        vectors.flags.writeable = False  # queries read the same memory
        return self.facts.entities.frame(), vectors

    def breakdown(self) -> pd.DataFrame:
        return (
            self._held_out_ranks.by_relation(self.facts.relations) if self.facts.held_out else pd.DataFrame()
        )

    def sample_answers(self) -> pd.DataFrame:
        facts = (
            self.facts.held_out.rows if len(self.facts.held_out.rows) else self.facts.train.triples.numpy()
        )
        return Predictions(self.facts, self._scorer, None, 5).frame(facts[sample_queries(len(facts)), :2])

    def refreshed(self) -> Self:
        return dataclasses.replace(self, stored=None)

    def contents(self) -> Contents:
        contents = self.facts.contents()
        tensors = {f"encoded.{name}": tensor for name, tensor in self._encoded._asdict().items()}
        tensors["features"] = self.module.tables.features
        present = {name: tensor.detach() for name, tensor in tensors.items() if tensor is not None}
        return dataclasses.replace(contents, tensors={**contents.tensors, **present})

    @classmethod
    def restored(cls, saved: Saved, options: LinkOptions, device: torch.device) -> Self:
        facts = LinkFacts.restored(saved, device)
        count, kinds = len(facts.entities), len(facts.relations)
        features = saved.tensor("features", count, None) if "features" in saved else None
        module = unfilled(lambda: LinkModel(TableModel(count, kinds, features, options)))
        saved.attach(module.tables if saved.header["format"] == 1 else module)
        stored = Encoded(
            saved.tensor("encoded.entities", count, options.dim).to(device),
            saved.tensor("encoded.relations", 2 * kinds, options.dim).to(device),
            saved.tensor("encoded.bias", count).to(device) if "encoded.bias" in saved else None,
        )
        return cls(module.to(device), options, facts, stored)

    @cached_property
    def _encoded(self) -> Encoded:
        return self.stored or self.module.tables.infer(self.facts.graph.index)

    @cached_property
    def _scorer(self) -> Scorer:
        return self.module.scorer(self._encoded)

    def _exam(self) -> Exam:
        """Metrics are measured without the facts that were held out."""
        graph = self.facts.train
        scorer = (
            self._scorer
            if not len(self.facts.withheld)
            else self.module.scorer(self.module.tables.infer(graph.index))
        )
        return Exam(graph, scorer, {"baseline": RelationFrequency(graph)})

    @property
    def _held_out(self) -> HeldOut:
        if not self.facts.held_out:
            raise InputError(
                "This model was trained on everything, so give the facts to test it on: --test FILE."
            )
        products = len(self.facts.entities) * (self.options.dim or 1)
        return bounded(self.facts.held_out, products, _TEST_PRODUCTS, self.options.seed)

    @cached_property
    def _held_out_ranks(self) -> Ranked:
        return self._ranked(self._held_out, None, None, is_known=True)

    def _ranked(self, part: HeldOut, candidates: Any, type: str | None, is_known: bool) -> Ranked:
        facts, kinds = self.facts, part.rows[:, 1]
        allowed = self._candidates(candidates, type, [kinds, kinds + len(facts.relations)])
        known = facts.known if is_known else facts.known.joined(part.rows)
        return self._exam().filtered(part, torch.from_numpy(allowed).to(known.device), known)

    def _candidates(self, candidates: Any, type: str | None, relations: Any) -> np.ndarray:
        usual = self.facts.answer_type(relations)
        return candidate_ids(self.facts.entities, candidates, type, "entity", self.options, usual)

    def _predictions(
        self, asked: np.ndarray, k: int, candidates: Any, type: str | None, include_known: bool
    ) -> Predictions:
        chosen = (
            None if candidates is None and type is None else self._candidates(candidates, type, asked[:, 1])
        )
        return Predictions(self.facts, self._scorer, chosen, checked_k(k), include_known)
