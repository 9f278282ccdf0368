"""A small run of each operator that a CompGCN layer takes."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kgdgl.doctor.random_inputs import NODES, RELATIONS, Inputs, leaves
from kgdgl.ops.activation import activated
from kgdgl.ops.composition import Composition, Scales, compose_aggregate
from kgdgl.ops.correlation import circular_correlation
from kgdgl.ops.dropping import dropped
from kgdgl.ops.normalised_tanh import normalised_tanh
from kgdgl.ops.tall_products import tall_product
from kgdgl.ops.transposition import transposed


def correlation(draw: Inputs) -> Iterator[Tensor]:
    for dim in (1, 37, 200):
        a, b = leaves(draw.features(2, 21, dim), draw.features(21, dim))
        yield from draw.with_gradients([circular_correlation(a, b)], [a, b])


def composition(draw: Inputs) -> Iterator[Tensor]:
    index = draw.graph()
    for op, dim, loops in zip(Composition, (7, 136, 22), (True, True, False), strict=True):
        vectors = draw.features(NODES, dim), draw.features(2 * RELATIONS + loops, dim)
        inputs, scales = leaves(*vectors, draw.floats(3000)), Scales(draw.floats(NODES).cos(), dim > 7)
        out = compose_aggregate(index, inputs[0], inputs[1], inputs[2], op, scales, loops)
        yield from draw.with_gradients([out], inputs)


def dropout(draw: Inputs) -> Iterator[Tensor]:
    inputs = leaves(draw.features(21, 137))
    yield from draw.with_gradients([dropped(inputs[0], 0.3, 5)], inputs)


def whole_matrices(draw: Inputs) -> Iterator[Tensor]:
    for shape in (3, 7), (70, 136):
        inputs = leaves(3 * draw.floats(*shape))
        yield from draw.with_gradients([activated(transposed(*inputs), torch.tanh)], inputs)
        inputs += leaves(draw.floats(shape[1], 37))
        yield from draw.with_gradients([tall_product(inputs[0], inputs[1])], inputs)


def batch_norm(draw: Inputs) -> Iterator[Tensor]:
    for (rows, dim), real in ((9, 7), None), ((150, 40), draw.ids(4, 150) > 0):
        inputs = leaves(3 + draw.floats(rows, dim), draw.floats(dim), draw.floats(dim))
        out, moments = normalised_tanh(inputs[0], real, inputs[1], inputs[2], 1e-5)
        yield from (moments, *draw.with_gradients([out], inputs))
