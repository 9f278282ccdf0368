"""A user's decoder within a model."""

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.nn.decoder import Decoder
from kgdgl.nn.own_part import VectorPart


class OwnDecoder(VectorPart, Decoder):
    """Asks the user's decoder for `query` and the comparisons alone, so that no shortcut can bypass them."""

    option = "decoder"
    part: Decoder

    def __init__(self, part: Decoder, dim: int) -> None:
        super().__init__(part, dim)
        self.l1, self.biased, self.margin = part.l1, part.biased, part.margin if part.l1 else 0.0

    @property
    def is_fused(self) -> bool:
        return self.part.is_fused

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return self._checked(self._called(self.part.query, heads, relations), heads.shape)

    def compare(self, queries: Tensor, tails: Tensor) -> Tensor:
        if self.is_fused:
            return self.part.compare(queries, tails)
        queries, tails = torch.broadcast_tensors(queries.float(), tails.float())
        return self._checked(self._called(self.part.compare, queries, tails), tails.shape[:-1])

    def compare_all(self, queries: Tensor, entities: Tensor) -> Tensor:
        scores = self._called(self.part.compare_all, queries, entities)
        return self._checked(scores, (len(queries), len(entities)))

    def neutral(self, dim: int) -> Tensor:
        return self.part.neutral(dim)

    def _results(self, first: Tensor, second: Tensor, third: Tensor) -> Tensor:
        queries = self.query(first, second)
        scores, everyone = self.compare(queries, third), self.compare_all(queries, third)
        scale = float(everyone.abs().max().nan_to_num())
        for others in everyone.diagonal(), self._called(self.part, first, second, third):
            if not torch.allclose(others, scores, rtol=0, atol=1e-3 * scale, equal_nan=True):
                raise InputError(
                    "The decoder's forward, compare and compare_all give different scores. Write query, and "
                    "compare if it is no dot product; the others follow from those."
                )
        return torch.cat([queries.flatten(), everyone.flatten(), torch.tensor([self.biased * scale])])
