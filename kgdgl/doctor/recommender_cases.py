"""A small run of each operator under the recommenders."""

from collections.abc import Callable, Iterator
from itertools import product

import torch
from torch import Tensor

from kgdgl.doctor.random_inputs import NODES, RELATIONS, Inputs, leaves
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.ops.attention import attention_aggregate
from kgdgl.ops.item_terms import graph_shares, mixed_scores, unit_rows
from kgdgl.ops.labels import folded_labels, item_labels, label_losses
from kgdgl.ops.levels import Level, degree_factors
from kgdgl.ops.like_draws import absent_items, split_in_time, split_likes
from kgdgl.ops.run_products import run_products, run_sums
from kgdgl.ops.sample_children import sample_children
from kgdgl.ops.shared_attention import shared_attention
from kgdgl.ops.shared_layers import shared_layers
from kgdgl.ops.target_losses import target_losses

_ITEMS, _LIKES = 60, (0, 1, 2, 9, 45, 60)


def attention(draw: Inputs) -> Iterator[Tensor]:
    for (k, dim), softmax in product([(5, 7), (40, 200)], [True, False]):
        nodes, relations = draw.ids(30, 3, 7, k, padded=True), draw.ids(RELATIONS, 3, 7, k)
        inputs = leaves(draw.features(30, dim), draw.floats(3, RELATIONS), draw.floats(3, 7, k).abs() + 0.5)
        own, (own_factors,) = draw.ids(30, 3, 7, padded=True), leaves(draw.floats(3, 7))
        out = attention_aggregate(
            inputs[0], nodes, relations, inputs[1], inputs[2], own, own_factors, softmax=softmax
        )
        yield from draw.with_gradients([out], [*inputs, own_factors])


def levels(draw: Inputs) -> Iterator[Tensor]:
    counts = RelationCounts.of(draw.graph(edges=200))
    parents, children = draw.ids(NODES, 24, padded=True).int(), draw.ids(9, 24, 5, padded=True).int()
    slots = children, draw.ids(RELATIONS, 24, 5).int()
    graph = parents, children, counts.offsets, counts.pairs
    for level, dim in (
        (Level(None, *slots), 7),
        (Level(parents, *slots), 8),
        (Level(parents, *slots, *graph), 44),
    ):
        values, weights = leaves(draw.floats(NODES, 37), draw.floats(RELATIONS, 37).exp())
        yield from draw.with_gradients([shared_attention(values, weights, *level)], [values, weights])
        for layers, width in (1, dim), (2, dim), (2, 2 * dim):
            matrices, queries = draw.floats(layers - 1, width, dim) / width, draw.floats(dim, 37)
            table, biases = draw.floats(NODES, dim), draw.floats(layers, dim)
            yield shared_layers(table, matrices, biases, weights.detach(), queries, *level)
    (weights,) = leaves(draw.floats(3, RELATIONS).exp())
    factors = degree_factors(weights, parents.view(3, 8), children.view(3, 8, 5), *graph[2:])
    yield from draw.with_gradients(list(factors), [weights])


def labels(draw: Inputs) -> Iterator[Tensor]:
    (users, offsets, items), degrees = _likes(draw), 1 + draw.ids(20, NODES).float()
    roots, parents, children = (
        draw.ids(NODES, 2 * len(users), size, padded=True).int() for size in (1, 3, 39)
    )
    found = item_labels(children.view(len(users), -1), users, offsets, items, _ITEMS).view_as(children)
    yield found.nan_to_num(-1)
    edges = roots, parents, children, draw.ids(RELATIONS, *children.shape).int()
    ties = draw.floats(*children.shape).relu()
    inputs = leaves(draw.floats(len(users), RELATIONS).exp(), found, ties, draw.floats(*children.shape))
    for below in [None, None], inputs[2:]:
        out = folded_labels(inputs[0], *edges, inputs[1], degrees, *below)
        yield from draw.with_gradients(list(out), inputs[: 2 if below[0] is None else 4])
    pair = leaves(draw.floats(70).sigmoid(), draw.floats(70).sigmoid())
    yield from draw.with_gradients([label_losses(pair[0], pair[1], 0.01)], pair)


def runs(draw: Inputs) -> Iterator[Tensor]:
    for dim, rows in product([7, 136], [None, draw.ids(30, 6, 5, padded=True).int()]):
        users, weights, table = leaves(draw.floats(6, dim), draw.floats(6, 5), draw.floats(30, dim))
        yield from draw.with_gradients([run_products(users, table, rows)], [users, table])
        yield from draw.with_gradients([run_sums(weights, table, rows)], [weights, table])


def item_terms(draw: Inputs) -> Iterator[Tensor]:
    for dim, columns in (7, 1), (136, 136):
        log_prior, rows, popularity = inputs = leaves(draw.floats(), draw.floats(40, dim), draw.floats(2))
        shares = graph_shares(draw.ids(4, 9).float(), log_prior, draw.ids(12, 40, padded=True), 0.3, dim)
        (vectors, squares), units = unit_rows(rows, shares, 0.1), unit_rows(rows, None, 0.1)[0]
        offsets = draw.floats(40, 1) if columns == 1 else None
        roots = draw.ids(40, 40, 1, padded=True).int()
        scores = mixed_scores(vectors, units, shares, roots, draw.floats(40, columns), popularity, offsets)
        yield from draw.with_gradients([shares, squares, scores], inputs)


def target_loss(draw: Inputs) -> Iterator[Tensor]:
    for columns, targets in (7, 1), (136, 37):
        (users, *likes), ids = _likes(draw), draw.ids(_ITEMS, columns).sort().values.int()
        inputs = leaves(5 * draw.floats(len(users), columns), 5 * draw.floats(len(users), targets))
        rest = draw.floats(len(users), targets).relu(), draw.floats(columns), ids, users, *likes
        for times in (None, None), (draw.ids(4, _ITEMS).int(), draw.ids(4, len(users), targets).int()):
            yield from draw.with_gradients([target_losses(*inputs, *rest, *times)], inputs)


def draws(draw: Inputs) -> Iterator[Tensor]:
    likes, graph = _likes(draw), draw.graph().incoming
    yield absent_items(*likes, _ITEMS, 11, 3)
    yield from split_likes(*likes, None, None, None, 40, 0, -5)[:2]
    rule = draw.ids(5, len(_LIKES)).int(), draw.floats(len(_LIKES))
    yield from split_likes(*likes, draw.floats(sum(_LIKES)), *rule, 9, 4, 7)
    timed = draw.floats(sum(_LIKES)), draw.ids(9, sum(_LIKES)).int(), draw.ids(50, len(_LIKES))
    yield from split_in_time(*likes, *timed, *rule, draw.floats(40), 4, 7)
    for k, repeats in product([1, 8, 45], [True, False]):
        nodes = draw.ids(NODES, 70, padded=True).int()
        yield from sample_children(nodes, graph.offsets, graph.pairs, RELATIONS, k, repeats, k)


def _likes(draw: Inputs) -> tuple[Tensor, Tensor, Tensor]:
    """Each user twice, and the CSR rows of their likes. One has none and one has all."""
    lengths = torch.tensor([0, *_LIKES], device=draw.device)
    items = torch.cat([draw.floats(_ITEMS).argsort()[:length].sort().values for length in _LIKES])
    return torch.arange(len(_LIKES), device=draw.device).repeat(2), lengths.cumsum(0), items.int()


RECOMMENDERS: tuple[Callable[[Inputs], Iterator[Tensor]], ...] = (
    levels,
    labels,
    runs,
    item_terms,
    target_loss,
    draws,
)
