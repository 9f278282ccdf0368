"""A trained recommender, which answers by name."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.dgl_graph import ModelGraph
from kgdgl.answers.held_out import checked_split, chosen_part, split_frames
from kgdgl.answers.naming import checked_k, checked_rule, details, sample_queries
from kgdgl.answers.predictor import Predictor, unfilled
from kgdgl.answers.similarity import most_similar, similar_entities
from kgdgl.data.splits import HeldOut
from kgdgl.errors import InputError
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.metrics.measures import measured
from kgdgl.recommend.model.fixed_fields import FixedFields, new_module
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.recommend.predictor import requests
from kgdgl.recommend.predictor.neighbors import neighbors
from kgdgl.recommend.predictor.past import Past
from kgdgl.recommend.predictor.reasons import reasons
from kgdgl.recommend.predictor.top_items import recommendations
from kgdgl.recommend.predictor.vectors import entity_vectors, serving_vectors
from kgdgl.store.saved import Contents, Saved


@dataclass(frozen=True, eq=False)
class ItemPredictor(Predictor):
    """Answers draw on the likes that fitting held out too; `evaluate` does not see what it measures.

    Where the weights have caught up with those likes, `past` is the model that took the test, and
    `validation` has the figures of the one before it.
    """

    module: Recommender
    record: Record
    fields: FixedFields
    options: RecommenderOptions
    calibration: Calibration
    by_popularity: list[dict[str, Any]]
    past: Past | None = None
    validation: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def restored(cls, saved: Saved, options: RecommenderOptions, device: torch.device) -> Self:
        record = Record.restored(saved)
        fields = FixedFields.restored(saved, record, options, device)
        saved.attach(module := unfilled(lambda: new_module(record, fields, options)))
        calibration = Calibration(*map(float, saved.facts["calibration"]))
        figures = list(saved.facts["breakdown"]), Past.restored(saved, record, module)
        validation = dict(saved.facts.get("validation", {}))
        return cls(module.to(device), record, fields, options, calibration, *figures, validation)

    def contents(self) -> Contents:
        tensors = self.record.tensors() | self.fields.tensors() | (self.past.tensors() if self.past else {})
        notes = {
            "calibration": self.calibration,
            "breakdown": self.by_popularity,
            "validation": self.validation,
        }
        return Contents(self.record.tables(), {name: value.cpu() for name, value in tensors.items()}, notes)

    def refreshed(self) -> Self:
        return replace(self)

    def with_items(self, items: Any) -> Self:
        """A predictor that serves exactly these items, new ones too; with None, this one."""
        if items is None:
            return self
        from kgdgl.recommend.data.catalogue.today import Today
        from kgdgl.recommend.predictor.restocking import restocked

        today = Today.read(items, self.record, self.options.columns)
        module, fields = restocked(today, self.module, self.fields, self.options)
        record = today.record
        if self.past or self.validation:  # the weights have learnt what was held out
            nothing = HeldOut.of(record.test.rows[:0])
            record = replace(record, valid=nothing, test=nothing, train=None)
        return replace(self, module=module, record=record, fields=fields, past=None, validation={})

    def evaluate(
        self, test: Any = None, *, split: str | None = None, candidates: Any = None, type: str | None = None
    ) -> dict[str, Any]:
        """The metrics on `test`, or on a `split` held out in training."""
        from kgdgl.recommend.data.dataset import read_test_likes

        record, options = self.record, self.options
        allowed = requests.allowed_items(candidates, type, None, record, options)
        part = chosen_part(checked_split(split, test), record.valid, record.test)
        if test is not None:
            learnt, own = record.tested_likes.pairs(), (record.test, record.valid) if record.train else ()
            part = "test", read_test_likes(test, record.users, record.items, learnt, options, own)
        elif not part[1]:
            what = "was trained with nothing" if record.stock is None else "of today's catalogue has nothing"
            raise InputError(f"This model {what} held out. Give a file to test it on.")
        return self.measured(*part, allowed)[0]

    def measured(
        self, split: str, held: HeldOut, items: np.ndarray | None = None
    ) -> tuple[dict[str, Any], list[dict[str, Any]]]:
        """The metrics among `items` and their breakdown, from a model that has not learnt `held`."""
        module, record, device = self.module, self.record, self.module.likes.device
        if held is record.valid and self.validation:
            if items is not None and len(items) < len(record.items):
                raise InputError("The model has learnt its validation likes since. Measure it on the test.")
            return dict(self.validation), []
        if held is record.test and self.past:
            module, record = self.past.module(self.fields, self.options, device), self.past.record
        scorer = ItemScorer.of(module, self.fields, record, record.tested_likes)
        scorer = scorer if items is None else scorer.among(items)
        return measured(scorer, record, split, held, self.calibration, self.options, self.validation)

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        items: Any = None,
        where: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> pd.DataFrame:
        """The best `k` items for some users, for all, or for those in a `history` of interactions.

        users: a name, a list of names, or a Path or frame of them. history: a list of items will do.
        items: today's catalogue. where: such as {"brand": "Acme"}. exclude: items, or user-item pairs.
        """
        choice = {"history": history, "candidates": candidates, "exclude": exclude, "type": type}
        choice |= {"items": items, "where": where}
        batches = self.recommend_batches(users, k, **choice, include_known=include_known, unknown=unknown)
        return pd.concat(batches, ignore_index=True)

    def recommend_batches(
        self,
        users: Any = None,
        k: int = 10,
        *,
        history: Any = None,
        items: Any = None,
        where: Any = None,
        candidates: Any = None,
        exclude: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> Iterator[pd.DataFrame]:
        """`recommend`, in frames of bounded size."""
        rule, today = checked_rule(unknown), self.with_items(items)
        record, options = today.record, self.options
        if users is not None and history is not None:
            raise InputError("Give users or a history, but not both.")
        if history is None:
            audience = requests.trained_users(users, rule, record, options)
        else:
            audience = requests.new_users(history, rule, record, options)
        allowed = requests.allowed_items(candidates, type, where, record, options)
        if include_known:
            audience = audience.including_known()
        if exclude is not None:
            audience, allowed = requests.excluding(exclude, audience, allowed, record, options)
        scorer = today._scorer_among(allowed)
        return recommendations(scorer, audience.under(rule), checked_k(k), record.items, self.calibration)

    def score(self, pairs: Any, *, items: Any = None) -> pd.DataFrame:
        """The score and the probability of each user-item pair, in the order given."""
        from kgdgl.recommend.data.lookups import read_pairs

        if items is not None:
            return self.with_items(items).score(pairs)
        record = self.record
        users, items = read_pairs(pairs, record.users, record.items, self.options).required().T
        scores = self._scorer.paired(
            *(torch.tensor(ids).to(self._scorer.items) for ids in (users, items))
        ).cpu()
        columns = {
            "user": record.users.names_of(users),
            "item": record.items.names_of(items),
            "score": scores.numpy(),
            "probability": self.calibration.probabilities(scores).numpy(),
        }
        return pd.DataFrame(columns | details("item", record.items, items))

    def explain(
        self, user: Any = None, item: Any = None, k: int = 10, *, history: Any = None, items: Any = None
    ) -> pd.DataFrame:
        """The relations, edges and likes that add most to a pair's score, up to `k` of each.

        The user is one that training saw, or the one of a `history`, which needs no name if it has no other.
        """
        if item is None:
            raise InputError("Give the item to explain.")
        today = self.with_items(items)
        likes, row = requests.one_user(user, history, today.record, self.options)
        scorer = (
            today._scorer
            if history is None
            else replace(today._scorer, likes=likes.to(today._scorer.items.device))
        )
        return reasons(scorer, today.record, row, today.record.items.id(item, "item"), checked_k(k))

    def similar(
        self,
        entity: Any = None,
        k: int = 10,
        *,
        all: bool = False,
        items: Any = None,
        where: Any = None,
        candidates: Any = None,
        type: str | None = None,
    ) -> pd.DataFrame:
        """The `k` items nearest by cosine to an item, or to each of `all`; or entities to an entity."""
        if all and entity is not None:
            raise InputError("Give an item or all, but not both.")
        today, options = self.with_items(items), self.options
        record = today.record
        if entity is not None and requests.is_entity(entity, record):
            if where is not None:
                raise InputError(f"where chooses among items, and {entity!r} is no item.")
            return similar_entities(
                today._entity_vectors, record.entities, entity, k, candidates, type, options
            )
        allowed, vectors = (
            requests.allowed_items(candidates, type, where, record, options),
            today._scorer.vectors,
        )
        if entity is not None:
            own = record.items.id(entity, "item or entity")
            if items is not None and np.array_equal(allowed, [own]):
                raise InputError(
                    f"Only {entity!r} is on offer. Give the items to compare it with as --items too."
                )
            return most_similar(vectors, record.items, own, k, allowed)
        asked = requests.allowed_items(None, None, None, record, options)
        return neighbors(vectors, record.items, asked, allowed, checked_k(k))

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The items, the entities and the users, told apart by the column `kind`."""
        names = {"item": self.record.items, "entity": self.record.entities, "user": self.record.users}
        users, items = serving_vectors(self._scorer, self.record.known)
        entities = entity_vectors(self.module, self.record, items)
        frame = pd.concat([part.frame().assign(kind=kind) for kind, part in names.items()], ignore_index=True)
        return frame, torch.cat([items, entities, users]).cpu().numpy()

    def model_graph(self) -> ModelGraph:
        record, rows = self.record, len(self.record.items) + np.arange(len(self.record.entities))
        return ModelGraph(record.entities, record.relations, record.triples.numpy(), rows)

    def breakdown(self) -> pd.DataFrame:
        return pd.DataFrame(self.by_popularity)

    def split(self) -> dict[str, pd.DataFrame]:
        record = self.record
        columns = {"user": record.users, "item": record.items}
        return split_frames(
            columns, (record.train or record.likes).pairs(), record.valid, record.test, record.known.pairs()
        )

    def sample_answers(self) -> pd.DataFrame:
        return self.recommend(self.record.users.names_of(sample_queries(len(self.record.users))), 5)

    def _scorer_among(self, items: np.ndarray) -> ItemScorer:
        """A server asks about the same stock time and again, so the last one keeps its trees."""
        last = self._last_choice[0]
        if last is None or not np.array_equal(last[0], items):
            self._last_choice[0] = last = items, self._scorer.among(items)
        return last[1]

    @cached_property
    def _last_choice(self) -> list[tuple[np.ndarray, ItemScorer] | None]:
        return [None]

    @cached_property
    def _scorer(self) -> ItemScorer:
        return ItemScorer.of(self.module, self.fields, self.record, self.record.histories)

    @cached_property
    def _entity_vectors(self) -> Tensor:
        return entity_vectors(self.module, self.record, self._scorer.vectors)
