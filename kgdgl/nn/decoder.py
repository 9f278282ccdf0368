"""What a link decoder is."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from kgdgl.ops.l1_distance import l1_scores
from kgdgl.ops.products import product
from kgdgl.ops.triple_terms import TripleTerms, cubic_norm

_COMPARED_VALUES = 2**22  # that a `compare` of a subclass gets at once


class Decoder(nn.Module, ABC):
    """Turns a head and a relation into a query vector, and compares that with tails.

    A new decoder needs only `query`. It may also write `compare`, which trains more slowly.
    """

    #: Whether the comparison is `margin` minus the L1 distance, and not the dot product.
    l1: bool = False
    margin: float = 0.0
    #: Whether link prediction adds a learned number to each entity's scores.
    biased: bool = False

    @property
    def is_fused(self) -> bool:
        """Whether the comparison is one that the kernels of the loss know."""
        return type(self).compare is Decoder.compare

    @abstractmethod
    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        """heads, relations: [B, d]. Returns [B, d]."""

    def forward(self, heads: Tensor, relations: Tensor, tails: Tensor) -> Tensor:
        """Each triple's score, [B]; higher is likelier."""
        return self.compare(self.query(heads, relations), tails)

    def score_all(self, heads: Tensor, relations: Tensor, entities: Tensor) -> Tensor:
        """The score of each of `entities` [N, d] as each query's tail, [B, N]."""
        return self.compare_all(self.query(heads, relations), entities)

    def compare_all(self, queries: Tensor, entities: Tensor) -> Tensor:
        """The score of each of `entities` [N, d] for each of `queries` [B, d], [B, N]."""
        queries = queries.to(entities.dtype)
        if not self.is_fused:
            parts = entities.split(1 + _COMPARED_VALUES // (1 + queries.numel()))
            pairs = (torch.broadcast_tensors(queries[:, None], part) for part in parts)
            return torch.cat([self.compare(*pair) for pair in pairs], dim=1)
        return l1_scores(queries, entities) + self.margin if self.l1 else product(queries, entities.T)

    def compare(self, queries: Tensor, tails: Tensor) -> Tensor:
        """The score of each query for its own tail. Both are [..., d], and the result is [...]."""
        return self.margin - (queries - tails).abs().sum(-1) if self.l1 else (queries * tails).sum(-1)

    def neutral(self, dim: int) -> Tensor:
        """A relation vector under which a query is its head, if there is one; else zeros."""
        return torch.zeros(dim)

    def terms(
        self, entities: Tensor, relations: Tensor, triples: Tensor, trusted: bool = False
    ) -> TripleTerms:
        """What training needs of `triples` [B, 3], given entities [N, d] and relations [2R, d].

        trusted: whether the caller knows the ids to be in range.
        """
        heads, kinds, tails = triples.unbind(1)
        subjects = entities.index_select(0, torch.cat([heads, tails]))
        both = relations.index_select(0, torch.cat([kinds, kinds + len(relations) // 2]))
        queries = self.query(subjects, both)
        penalties = (2 * cubic_norm(subjects, 0) + cubic_norm(both, 0)).view(2, -1).sum(0)
        return TripleTerms(queries, self.compare(queries, subjects.roll(len(triples), 0)), None, penalties)
