"""Scores from the entities' vectors and a decoder."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.links.queries import Queries
from kgdgl.links.scorer import ByChunk, picked
from kgdgl.nn.decoder import Decoder
from kgdgl.nn.encoder import VALUES_PER_PART


class Encoded(NamedTuple):
    """What the decoder reads. entities: [n, dim]; relations: [2R, dim]; bias: [n], for ConvE alone."""

    entities: Tensor
    relations: Tensor
    bias: Tensor | None

    def first(self, count: int) -> "Encoded":
        """The same for the first entities, without a copy."""
        return Encoded(
            self.entities[:count], self.relations, None if self.bias is None else self.bias[:count]
        )

    def of(self, ids: Tensor) -> "Encoded":
        """The same for some of the entities."""
        bias = None if self.bias is None else self.bias.index_select(0, ids)
        return Encoded(self.entities.index_select(0, ids), self.relations, bias)


@dataclass
class TableScorer:
    """dtype: the precision of the products in `scores`."""

    decoder: Decoder
    encoded: Encoded
    dtype: torch.dtype = torch.float32
    chunkable = True

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        return self.by_chunk(queries, candidates)(candidates)

    def by_chunk(self, queries: Queries, candidates: Tensor) -> ByChunk:
        vectors, (entities, _, bias) = self._vectors(queries), self.encoded

        def scores(chunk: Tensor) -> Tensor:
            found = self.decoder.compare_all(vectors, picked(entities, chunk).to(self.dtype)).float()
            return found if bias is None else found.add_(picked(bias, chunk))

        return scores

    def scores_of(self, queries: Queries, answers: Tensor) -> Tensor:
        entities, _, bias = self.encoded
        rows = 1 + VALUES_PER_PART // (4 * entities.shape[1] * max(answers.shape[1], 16))
        parts = [entities.new_empty(0, answers.shape[1])]
        for first in range(0, len(answers), rows):
            part = slice(first, first + rows)
            # Sums in float64 agree in any batch.
            vectors, theirs = (
                self._vectors(queries.of(part))[:, None].double(),
                entities[answers[part]].double(),
            )
            parts.append(self.decoder.compare(vectors, theirs).float())
        return torch.cat(parts) if bias is None else torch.cat(parts) + bias[answers]

    def _vectors(self, queries: Queries) -> Tensor:
        tables = self.encoded.entities, self.encoded.relations
        return self.decoder.query(
            *(table.index_select(0, ids) for table, ids in zip(tables, queries, strict=True))
        )
