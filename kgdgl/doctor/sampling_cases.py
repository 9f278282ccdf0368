"""A small run of each operator that samples, sorts or thins a graph's messages."""

from collections.abc import Iterator

import torch
from torch import Tensor

from kgdgl.doctor.random_inputs import NODES, Inputs
from kgdgl.ops.sorting import sorted_ids
from kgdgl.ops.thinning import thin_messages
from kgdgl.sampling.fanouts import Fanout
from kgdgl.sampling.padding import numbered
from kgdgl.sampling.pooling import pool_of


def sampling(draw: Inputs) -> Iterator[Tensor]:
    index, nodes = draw.graph(), draw.ids(NODES, 70)
    yield from index.incoming
    both, inward = (pool_of(index, index, direction) for direction in ("both", "in"))
    for k in (1, 7, 32, 45):
        neighbors, relations = both.fixed(nodes, k, k, torch.int64)
        yield from (neighbors, relations, *inward.fixed(neighbors[:3].flatten(), k, -k, torch.int32))
        yield from both.at_most(nodes, k, k, padded=k > 1)
    everything = both.at_most(nodes, -1, 0, padded=False)
    yield from (*everything, *numbered(nodes[:9], everything.source, NODES, padded=False)[:2])


def weighted_sampling(draw: Inputs) -> Iterator[Tensor]:
    """The weights are whole numbers, since devices round an exp or a power differently."""
    index, nodes, prob = draw.graph(), draw.ids(NODES, 20), draw.ids(5, 1500) ** 9
    fanouts: list[Fanout] = [7, 35, [0, 1, 9, 3, 2]]
    for k in fanouts:
        pool = pool_of(index, index, "both", prob, by_relation=isinstance(k, list))
        yield from (*pool.fixed(nodes, k, 1, torch.int64), *pool.at_most(nodes, k, 2, padded=k == 7))


def sorting(draw: Inputs) -> Iterator[Tensor]:
    for size, limit in (70, 9), (2500, 70_000):
        yield from sorted_ids(draw.ids(limit, size), limit)


def thinning(draw: Inputs) -> Iterator[Tensor]:
    for block in [], [draw.ids(600, 600).int(), draw.ids(600, 77).int(), draw.floats(77)]:
        yield thin_messages(draw.ids(300, 50).sort().values, block, 300, 0.3, 7)
