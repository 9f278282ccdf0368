"""The ComplEx decoder (Trouillon et al., 2016) and DistMult (Yang et al., 2015), its real case."""

import torch
from torch import Tensor

from kgdgl.nn.decoder import Decoder
from kgdgl.ops.checks import check_ids
from kgdgl.ops.triple_terms import TripleTerms, complex_product, triple_terms


class ComplEx(Decoder):
    """Re Σ h z conj(t). A vector holds the real parts, then the imaginary parts; an odd last entry is real.

    >>> i, minus_one = torch.tensor([[0.0, 1.0]]), torch.tensor([[-1.0, 0.0]])
    >>> ComplEx()(i, i, minus_one)
    tensor([1.])
    """

    def query(self, heads: Tensor, relations: Tensor) -> Tensor:
        return complex_product(heads, relations, self._complex_entries(heads))

    def neutral(self, dim: int) -> Tensor:
        ones = torch.ones(dim)
        half = self._complex_entries(ones)
        ones[half : 2 * half] = 0
        return ones

    def terms(
        self, entities: Tensor, relations: Tensor, triples: Tensor, trusted: bool = False
    ) -> TripleTerms:
        if triples.is_cpu and not trusted:  # a GPU would have to be waited for
            check_ids(triples[:, ::2], len(entities), "Entity")
            check_ids(triples[:, 1], len(relations) // 2, "Relation")
        return triple_terms(entities, relations, triples, self._complex_entries(entities))

    def _complex_entries(self, vectors: Tensor) -> int:
        return vectors.shape[-1] // 2


class DistMult(ComplEx):
    """Σ h z t.

    >>> DistMult()(torch.ones(1, 3), torch.full((1, 3), 2.0), torch.ones(1, 3))
    tensor([6.])
    """

    def _complex_entries(self, vectors: Tensor) -> int:
        return 0
