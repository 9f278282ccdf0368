"""A small run of each operator that updates weights."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from kgdgl.doctor.random_inputs import Inputs
from kgdgl.ops.adam import dense_adam, row_adam
from kgdgl.ops.row_adagrad import row_adagrad


def row_updates(draw: Inputs) -> Iterator[Tensor]:
    for dim, sparse in product([7, 136], [True, False]):
        table, squares = draw.floats(21, dim), draw.floats(21, dim).abs()
        row_adagrad(
            table, squares, draw.floats(21, dim), draw.ids(9, 21, padded=True) if sparse else None, 0.5
        )
        means, steps = draw.floats(21, dim), torch.ones((), device=draw.device)
        row_adam(table, means, squares, steps, draw.floats(21, dim), draw.ids(9, 21, padded=True), 0.5)
        yield from (table, means, squares, steps)


def dense_updates(draw: Inputs) -> Iterator[Tensor]:
    states = [
        (draw.floats(size), draw.floats(size), draw.floats(size).abs(), draw.ids(9).float())
        for size in (20_001, *range(1, 70))
    ]
    dense_adam([(*state, draw.floats(len(state[0])), 1 / len(state[0])) for state in states])
    yield from (torch.hstack(parts) for parts in zip(*states, strict=True))
