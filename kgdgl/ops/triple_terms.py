"""The gathers and products of a ComplEx or DistMult training step, fused."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import differentiable, operator


class TripleTerms(NamedTuple):
    """What the objective needs of B triples. Tail queries come first, then head queries.

    queries: [2B, d]; positives: [2B], each query's score for its answer; pairs: [B, d], which score
    a relation as a query scores an entity, or None; penalties: [B], the N3 norm of both queries.
    """

    queries: Tensor
    positives: Tensor
    pairs: Tensor | None
    penalties: Tensor


def complex_product(a: Tensor, b: Tensor, half: int, conjugate: bool = False) -> Tensor:
    """a b, or conj(a) b, for vectors of `half` real parts, `half` imaginary parts, then plain reals."""
    (a_re, a_im, a_rest), (b_re, b_im, b_rest) = _parts(a, half), _parts(b, half)
    a_im = -a_im if conjugate else a_im
    return torch.cat([a_re * b_re - a_im * b_im, a_re * b_im + a_im * b_re, a_rest * b_rest], dim=-1)


def cubic_norm(vectors: Tensor, half: int) -> Tensor:
    """The sum of each vector's cubed moduli."""
    real, imaginary, rest = _parts(vectors, half)
    return (real.square() + imaginary.square()).pow(1.5).sum(-1) + rest.abs().pow(3).sum(-1)


def triple_terms(entities: Tensor, relations: Tensor, triples: Tensor, half: int) -> TripleTerms:
    """entities: [N, d]; relations: [2R, d]; triples: [B, 3], trusted to be in range."""
    if kernel_for("triple_terms", entities) is None:
        return _reference(entities, relations, triples, half)
    inputs = entities.float().contiguous(), relations.float().contiguous(), triples.int().contiguous()
    return TripleTerms(*_triple_terms(*inputs, half))


def _parts(vectors: Tensor, half: int) -> list[Tensor]:
    return list(vectors.split([half, half, vectors.shape[-1] - 2 * half], dim=-1))


def _reference(entities: Tensor, relations: Tensor, triples: Tensor, half: int) -> TripleTerms:
    h, t = entities.index_select(0, triples[:, 0]), entities.index_select(0, triples[:, 2])
    r, i = (table.index_select(0, triples[:, 1]) for table in relations.chunk(2))
    queries = torch.cat([complex_product(h, r, half), complex_product(t, i, half)])
    penalties = 2 * (cubic_norm(h, half) + cubic_norm(t, half)) + cubic_norm(r, half) + cubic_norm(i, half)
    pairs = complex_product(h, t, half, conjugate=True)
    return TripleTerms(queries, (queries * torch.cat([t, h])).sum(1), pairs, penalties)


def _empty(
    entities: Tensor, relations: Tensor, triples: Tensor, half: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    size, dim, new = triples.shape[0], entities.shape[1], entities.new_empty
    require(relations.shape[1] == dim and triples.shape[1] == 3 and 0 <= 2 * half <= dim)
    return new(2 * size, dim), new(2 * size), new(size, dim), new(size)


def _launch(
    name: str, entities: Tensor, relations: Tensor, triples: Tensor, half: int, *rest: Tensor
) -> None:
    kernel = kernel_for(name, entities)
    assert kernel is not None
    kernel(entities, relations, triples, len(triples), len(relations) // 2, entities.shape[1], half, *rest)


@operator(fake=_empty)
def _triple_terms(
    entities: Tensor, relations: Tensor, triples: Tensor, half: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    out = _empty(entities, relations, triples, half)
    _launch("triple_terms", entities, relations, triples, half, *out)
    return out


def _zeros(entities: Tensor, relations: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    return torch.zeros_like(entities), torch.zeros_like(relations)


@operator(fake=_zeros)
def _triple_terms_backward(
    entities: Tensor, relations: Tensor, triples: Tensor, half: int, grads: list[Tensor]
) -> tuple[Tensor, Tensor]:
    out = _zeros(entities, relations)
    _launch(
        "triple_terms_backward",
        entities,
        relations,
        triples,
        half,
        *(grad.contiguous() for grad in grads),
        *out,
    )
    return out


def _setup(ctx: Any, inputs: tuple[Tensor, Tensor, Tensor, int], output: object) -> None:
    ctx.save_for_backward(*inputs[:3])
    ctx.half = inputs[3]


def _backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
    entities, relations, triples = ctx.saved_tensors
    return (*_triple_terms_backward(entities, relations, triples, ctx.half, list(grads)), None, None)


differentiable(_triple_terms, setup=_setup, backward=_backward)
