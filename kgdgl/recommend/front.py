"""KGCN and KGNN-LS, by name."""

import dataclasses
import functools
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.naming import checked_k, checked_rule, details, sample_queries
from kgdgl.answers.similarity import most_similar, similar_entities
from kgdgl.data.splits import HeldOut, reported
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.fitting.task import Task
from kgdgl.fitting.warm_start import unseen
from kgdgl.graph.index import GraphIndex
from kgdgl.recommend import measures, requests
from kgdgl.recommend.answers import recommendations
from kgdgl.recommend.facts import RecommenderFacts
from kgdgl.recommend.metrics import Exam
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.item_scorer import FixedFields, ItemScorer
from kgdgl.recommend.model.paper import PaperRecommender
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.options import KGCNOptions, KGNNLSOptions, RecommenderOptions
from kgdgl.recommend.vectors import entity_vectors
from kgdgl.store.model import Contents, Saved
from kgdgl.training.memory import Need
from kgdgl.training.run import Destination

if TYPE_CHECKING:
    from kgdgl.recommend.data.dataset import RecommendationData
    from kgdgl.training.objective import Objective

log = logging.getLogger("kgdgl")
_INHERITED = ("architecture", "dim", "neighbors", "hops")


class RecommendationTask(Task[RecommenderOptions, "RecommendationData", Recommender]):
    """Recommends items to users, through a knowledge graph of the items."""

    validation_metric = "ndcg@100"

    _breakdown: list[dict[str, Any]]

    def fit(
        self,
        interactions: Any,
        triples: Any = None,
        *,
        links: Any = None,
        items: Any = None,
        valid: Any = None,
        test: Any = None,
        types: Any = None,
        names: Any = None,
        features: Any = None,
        out: Any = None,
        resume: bool = False,
        overwrite: bool = False,
        init_from: Any = None,
    ) -> Self:
        """Train on interactions and either a graph or a catalogue of `items`; save to `out`, if given."""
        from kgdgl.recommend.data.dataset import RecommendationData

        files = {"links": links, "items": items, "valid": valid, "test": test, "types": types, "names": names}

        def read(options: RecommenderOptions) -> RecommendationData:
            return RecommendationData.read(interactions, triples, **files, features=features, options=options)

        return self._fit(read, Destination(out, resume, overwrite), init_from)

    @property
    def users(self) -> Vocabulary:
        self._ready()
        return self._facts.users

    @property
    def items(self) -> Vocabulary:
        self._ready()
        return self._facts.items

    @torch.no_grad()
    def evaluate(
        self, test: Any = None, *, candidates: Any = None, type: str | None = None
    ) -> dict[str, Any]:
        """The metrics on `test`, or on the part held out in training."""
        from kgdgl.recommend.data.dataset import read_test_likes

        self._ready()
        facts = self._facts
        allowed = requests.allowed_items(candidates, type, facts, self.options)
        if test is not None:
            given = read_test_likes(test, facts.users, facts.items, facts.likes.pairs(), self.options)
            return self._measured("test", given, allowed)[0]
        if not (facts.test or facts.valid):
            raise InputError("This model was trained with nothing held out. Give a file to test it on.")
        return self._measured(*self._held_out, allowed)[0]

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> pd.DataFrame:
        """The best `k` items for some users, for all, or for those in a `history` of interactions.

        users: a name, a list of names, or a Path or frame of them. exclude: items, or user-item pairs.
        """
        choice = {"history": history, "candidates": candidates, "exclude": exclude, "type": type}
        batches = self.recommend_batches(users, k, **choice, include_known=include_known, unknown=unknown)
        return pd.concat(batches, ignore_index=True)

    @torch.no_grad()
    def recommend_batches(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> Iterator[pd.DataFrame]:
        """`recommend`, in frames of bounded size."""
        self._ready()
        facts, options, rule = self._facts, self.options, checked_rule(unknown)
        if users is not None and history is not None:
            raise InputError("Give users or a history, but not both.")
        if history is None:
            audience = requests.trained_users(users, rule, facts, options)
        else:
            audience = requests.new_users(history, rule, facts, options)
        allowed = requests.allowed_items(candidates, type, facts, options)
        if include_known:
            audience = dataclasses.replace(audience, skipped=None)
        if exclude is not None:
            audience, allowed = requests.excluding(exclude, audience, allowed, facts, options)
        scorer = self._scorer_of(allowed)
        yield from recommendations(scorer, audience.under(rule), checked_k(k), facts.items, self._calibration)

    @torch.no_grad()
    def score(self, pairs: Any) -> pd.DataFrame:
        """The score and the probability of each user-item pair, in the order given."""
        from kgdgl.recommend.data.lookups import read_pairs

        users, items = read_pairs(pairs, self.users, self.items, self.options).required().T
        scores = self._scorer.paired(
            *(torch.tensor(ids, device=self.device).long() for ids in (users, items))
        ).cpu()
        columns = {
            "user": self.users.names_of(users),
            "item": self.items.names_of(items),
            "score": scores.numpy(),
            "probability": self._calibration.probabilities(scores).numpy(),
        }
        return pd.DataFrame(columns | details("item", self.items, items))

    @torch.no_grad()
    def explain(self, user: Any, item: Any, k: int = 10) -> pd.DataFrame:
        """The relations, edges and likes that add most to a pair's score, up to `k` of each."""
        from kgdgl.recommend.reasons import reasons

        ids = self.users.id(user, "user"), self.items.id(item, "item")
        return reasons(self._scorer, self._facts, *ids, checked_k(k))

    @torch.no_grad()
    def similar(
        self, entity: Any, k: int = 10, *, candidates: Any = None, type: str | None = None
    ) -> pd.DataFrame:
        """The `k` items nearest to an item, by cosine; or, given no item, the entities nearest to one."""
        items, entities = self.items, self._facts.entities
        if not isinstance(entity, tuple) and (items.ids([entity])[0] >= 0 or entities.ids([entity])[0] < 0):
            allowed = requests.allowed_items(candidates, type, self._facts, self.options)
            return most_similar(self._item_vectors, items, items.id(entity, "item or entity"), k, allowed)
        return similar_entities(self._entity_vectors, entities, entity, k, candidates, type, self.options)

    @torch.no_grad()
    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The items, the entities and the users, told apart by the column `kind`."""
        names = {"item": self.items, "entity": self._facts.entities, "user": self.users}
        parts = torch.arange(len(self.users), device=self.device).split(1 << 14)
        users = [self.module.users(self._scorer.likes, ids) for ids in parts]
        frame = pd.concat([part.frame().assign(kind=kind) for kind, part in names.items()], ignore_index=True)
        return frame, torch.cat([self._item_vectors, self._entity_vectors, *users]).cpu().numpy()

    def breakdown(self) -> pd.DataFrame:
        self._ready()
        return pd.DataFrame(self._breakdown)

    def sample_answers(self) -> pd.DataFrame:
        return self.recommend(self.users.names_of(sample_queries(len(self.users))), 5)

    def _adopt(self, data: "RecommendationData", options: RecommenderOptions) -> RecommenderOptions:
        from kgdgl.recommend.defaults import filled

        self._facts = RecommenderFacts.of(data)
        return filled(options.filled(min_rating=data.summary.get("min_rating")), self._facts)

    def _memory(self, data: "RecommendationData", options: RecommenderOptions) -> list[Need]:
        from kgdgl.recommend.defaults import memory_needs

        return memory_needs(options, self._facts)

    def _build(self, options: RecommenderOptions) -> Recommender:
        architecture = PaperRecommender if options.architecture == "paper" else HistoryRecommender
        return architecture(self._facts.population(self._fields), options)

    def _row_names(self) -> dict[str, Any]:
        facts = self._facts
        relations = dict.fromkeys(("relations.weight", "relations.offset"), facts.relations)
        return {"nodes.weight": facts.nodes, "user_table.weight": facts.users, **relations}

    def _unseen(self, data: "RecommendationData") -> tuple["RecommendationData", torch.Tensor]:
        return unseen(
            data,
            self._facts.likes.pairs(),
            self._learnt,
            [(self.users, data.users), (self.items, data.items)],
        )

    def _objective(
        self, data: "RecommendationData", module: Recommender, options: RecommenderOptions
    ) -> "Objective":
        from kgdgl.recommend.objective.history_loss import HistoryObjective
        from kgdgl.recommend.objective.paper_loss import PaperObjective
        from kgdgl.recommend.objective.validation import RecommendationProblem

        exam = measures.validation_exam(self._facts, options)
        problem = RecommendationProblem(self._facts.likes.to(self.device), self._index, self._fields, exam)
        if isinstance(module, HistoryRecommender):
            return HistoryObjective(module, problem, options)
        assert isinstance(module, PaperRecommender)
        return PaperObjective(module, problem, options)

    def _refresh(self) -> None:
        for name in ("_scorer", "_item_vectors", "_entity_vectors"):
            self.__dict__.pop(name, None)

    def _measure(self, data: "RecommendationData") -> dict[str, Any]:
        if isinstance(self.module, HistoryRecommender):
            temperature, prior = (float(f"{value:.4g}") for value in self.module.tuned.exp())
            if None in (self.options.temperature, self.options.graph_prior) and self._facts.valid:
                log.info(
                    "The weights that validated best have --temperature %s --graph-prior %s.",
                    temperature,
                    prior,
                )
            self.options = self.options.filled(temperature=temperature, graph_prior=prior)
        self._calibration, self._breakdown = measures.calibrated(self._scorer, self._facts, self.options), []
        if not self._held_out[1]:
            return {"split": "none"}
        metrics, self._breakdown = self._measured(*self._held_out, np.arange(len(self._facts.items)))
        return metrics

    def _contents(self) -> Contents:
        return self._facts.contents(
            self._fields, {"calibration": self._calibration, "breakdown": self._breakdown}
        )

    def _restore(self, saved: Saved) -> None:
        self._facts = RecommenderFacts.restored(saved)
        self._fields = self._facts.restored_fields(saved, self.options, self.device)
        self._calibration = Calibration(*map(float, saved.facts["calibration"]))
        self._breakdown = list(saved.facts["breakdown"])

    def _measured(
        self, split: str, held: HeldOut, items: np.ndarray
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        limit = measures.user_limit(measures.TEST_PAIRS, len(items), self.options)
        exam = Exam.of(held, self._facts.known, items, limit, self.options.seed)
        if not len(exam.users) and not exam.strangers:
            raise InputError(f"No like in the {split} data is of an item among the candidates.")
        metrics, breakdown = measures.measured(self._scorer_of(items), exam, self._calibration)
        counts = {"users": len(exam.users), "interactions": len(held), "unknown": len(held.unknown)}
        if len(exam.users) == limit:
            counts["sampled_users"] = counts.pop("users")
        return {"split": split, **counts, **metrics}, breakdown

    def _scorer_of(self, items: np.ndarray) -> ItemScorer:
        if len(items) == len(self._facts.items):
            return self._scorer
        return ItemScorer(
            self.module, self._fields, self._scorer.likes, torch.tensor(items, device=self.device).long()
        )

    @property
    def _held_out(self) -> tuple[str, HeldOut]:
        return reported(self._facts.valid, self._facts.test)

    @functools.cached_property
    def _index(self) -> GraphIndex:
        return self._facts.index(self.options).to(self.device)

    @functools.cached_property
    def _fields(self) -> FixedFields:
        return FixedFields.drawn(self._index, len(self._facts.items), self.options)

    @functools.cached_property
    def _scorer(self) -> ItemScorer:
        return ItemScorer(self.module, self._fields, self._facts.likes.to(self.device))

    @functools.cached_property
    def _item_vectors(self) -> torch.Tensor:
        return self._scorer.item_vectors()

    @functools.cached_property
    def _entity_vectors(self) -> torch.Tensor:
        return entity_vectors(self.module, self._facts, self._item_vectors)


class KGCN(RecommendationTask):
    """Knowledge Graph Convolutional Networks. The keywords are the fields of `KGCNOptions`."""

    kind = "kgcn"
    options_type = KGCNOptions
    inherited = (*_INHERITED, "aggregator")


class KGNNLS(RecommendationTask):
    """Knowledge-aware GNNs with label smoothness. The keywords are the fields of `KGNNLSOptions`."""

    kind = "kgnn-ls"
    options_type = KGNNLSOptions
    inherited = (*_INHERITED, "scoring")
