"""Scoring with a trained recommender, over one fixed field for each entity."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.answers.tiles import tiles
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.model.fixed_fields import FixedFields
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.paper import PaperRecommender
from kgdgl.recommend.model.recommender import Inputs, Recommender
from kgdgl.sampling.fields import Fields
from kgdgl.sampling.padding import distinct

_PART_LEAVES = 1 << 19  # of the trees that are scored together
_KEPT_LEAVES = 1 << 23  # a catalogue with more is grown again for each batch of users


@dataclass(frozen=True, eq=False)
class ItemScorer:
    """Scores of `items` for the users who have `likes`. It holds for as long as the module's weights do.

    popularity: [all items], on the scale of the training likes. trained: [users], who had a like in training.
    """

    module: Recommender
    fields: FixedFields
    likes: UserItems
    popularity: Tensor
    trained: Tensor
    items: Tensor

    @classmethod
    def of(cls, module: Recommender, fields: FixedFields, record: Record, likes: UserItems) -> Self:
        """likes: the record's training likes or its histories, which make the users and their popularity."""
        device, items = module.likes.device, torch.arange(len(module.likes), device=module.likes.device)
        popularity, trained = record.popularity(likes).to(device), (record.likes.lengths > 0).to(device)
        return cls(module, fields, likes.to(device), popularity, trained, items)

    def among(self, items: np.ndarray | Tensor) -> Self:
        """The same for some of all the items, sorted and distinct."""
        if len(items) == len(self.items) == len(self.popularity):
            return self
        return replace(self, items=torch.as_tensor(items).to(self.items))

    def __call__(self, users: Tensor, likes: UserItems | None = None) -> Tensor:
        """The scores of users by id, who are rows of `likes` if it is given, [users, items]."""
        return self.by_tile(users, likes)(slice(0, len(users)))

    def by_tile(self, users: Tensor, likes: UserItems | None = None) -> Callable[[slice], Tensor]:
        """The same for any run of those users. What must wait for a GPU is done here, once for all runs."""
        vectors, repeats = self.users(users, likes), self.module.repeats
        if repeats is None:
            return lambda tile: self.for_vectors(vectors[tile])
        (rows, columns), habits = self._had(users, likes)
        starts = torch.searchsorted(rows, torch.arange(len(users) + 1, device=rows.device)).tolist()

        def with_repeats(tile: slice) -> Tensor:
            span = slice(starts[tile.start], starts[min(tile.stop, len(users))])
            scores, cells = self.for_vectors(vectors[tile]), (rows[span] - tile.start, columns[span])
            scores[cells] += repeats(habits[span], scores[cells])
            return scores

        return with_repeats

    def own_counts(self, users: Tensor) -> Tensor:
        """The baseline for repeats: what each user has had most often, and then what is popular."""
        cells, habits = self._had(users, None)
        scores = (self.popularity[self.items] / (2 * self.popularity.max())).repeat(len(users), 1)
        return scores.index_put_(cells, habits[:, 0].exp(), accumulate=True)

    def users(self, ids: Tensor, likes: UserItems | None = None) -> Tensor:
        """The vectors of the users `ids`, who are rows of `likes` if it is given."""
        if isinstance(self.module, HistoryRecommender):
            return self._direction(self._rows(ids, likes))
        assert isinstance(self.module, PaperRecommender)
        vectors, late = self.module.user_table(ids), ~self.trained[ids] & (self.likes.lengths[ids] > 0)
        if late.any():  # they lean from the usual user toward their likes, as far as users usually lean
            table = self.module.user_table.weight[self.trained]
            lean = table.var(0, correction=0).sum().sqrt() * self._direction(self.likes.rows(ids[late]))
            vectors[late] = table.mean(0) + lean
        return vectors

    def directions(self, items: Tensor) -> Tensor:
        """What a like of each item adds to a user. The graph stands in where training saw no like."""
        if not isinstance(self.module, HistoryRecommender):
            return self._everything.vectors[items] - self._everything.vectors.mean(0)
        table, unused = self.module.directions(self.module.nodes(items)), self.module.likes[items] < 1
        if unused.any():
            table[unused] = replace(self, items=items[unused]).vectors
        return table

    @cached_property
    def vectors(self) -> Tensor:
        """The items' own, [items, d]."""
        return torch.cat([self.module.item_vectors(*part) for part in self._parts()])

    def for_vectors(self, users: Tensor) -> Tensor:
        """users: [n, d]. Returns [n, items]."""
        scores, first = users.new_empty(len(users), len(self.items)), 0
        for fields, inputs in self._parts():
            last = first + len(fields.nodes[0])
            rows = next(tiles(1, 2 * self.module.values_a_user(fields), users.device)).stop
            for tile, out in zip(users.split(rows), scores.split(rows), strict=True):
                out[:, first:last] = self.module.shared(tile, fields, inputs)
            first = last
        return scores

    def paired(self, users: Tensor, items: Tensor) -> Tensor:
        """The score of each user id [n] for the item beside it."""
        scores = [self.module.likes.new_empty(0)]
        for first in range(0, len(users), count := self._trees_at_once(1 << 17)):
            ids, places = users[first : first + count].unique(return_inverse=True)
            vectors = self.users(ids)[places]
            scores.append(
                self.module.paired(vectors, *self.prepared(self.fields.of(items[first:][:count])))[:, 0]
            )
        return self._with_repeats(users, items, torch.cat(scores))

    def prepared(self, fields: Fields) -> tuple[Fields, Inputs]:
        """Trees with the inputs of their nodes."""
        ids, fields = fields.compacted()
        return fields, self.module.inputs(ids, self.popularity)

    def _rows(self, ids: Tensor, likes: UserItems | None) -> UserItems:
        return self.likes.rows(ids) if likes is None else likes.rows(ids.cpu()).to(ids.device)

    def _had(self, users: Tensor, likes: UserItems | None) -> tuple[tuple[Tensor, Tensor], Tensor]:
        """The rows and columns of the items that their users have had, and those pairs' habits."""
        had = self._rows(users, likes)
        assert had.habits is not None
        columns = torch.searchsorted(self.items, had.items.long()).clamp_(max=len(self.items) - 1)
        offered = self.items[columns] == had.items
        return (torch.repeat_interleave(had.lengths)[offered], columns[offered]), had.habits[offered]

    def _with_repeats(self, users: Tensor, items: Tensor, scores: Tensor) -> Tensor:
        if self.module.repeats is not None and self.likes.habits is not None:
            had = self.likes.contains(users, items[:, None])[:, 0]
            habits = self.likes.habits[self.likes.places(users[had], items[had])]
            scores[had] += self.module.repeats(habits, scores[had])
        return scores

    def _direction(self, likes: UserItems) -> Tensor:
        """Of the weighted sum of each user's likes; zero for a user without any."""
        items, places, _ = distinct(likes.items, len(self.popularity))
        sums = functional.embedding_bag(
            places.long(),
            self.directions(items),
            likes.offsets[:-1],
            mode="sum",
            per_sample_weights=likes.weights,
        )
        return functional.normalize(sums, dim=1)

    @cached_property
    def _everything(self) -> Self:
        return replace(self, items=torch.arange(len(self.popularity), device=self.items.device))

    def _parts(self) -> Iterator[tuple[Fields, Inputs]]:
        return iter(self._kept) if len(self.items) * self.fields.leaves <= _KEPT_LEAVES else self._grown()

    @cached_property
    def _kept(self) -> list[tuple[Fields, Inputs]]:
        return list(self._grown())

    def _grown(self) -> Iterator[tuple[Fields, Inputs]]:
        return (
            self.prepared(self.fields.of(part))
            for part in self.items.split(self._trees_at_once(_PART_LEAVES))
        )

    def _trees_at_once(self, leaves: int) -> int:
        return 1 + leaves // self.fields.leaves
