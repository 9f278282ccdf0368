"""A small run of each operator, forward and backward. Widths are both odd and a multiple of a vector's."""

from collections.abc import Callable, Iterator
from itertools import product

import torch
from torch import Tensor

from kgdgl.doctor.random_inputs import NODES, RELATIONS, Inputs
from kgdgl.doctor.random_inputs import leaves as _leaves
from kgdgl.doctor.recommender_cases import RECOMMENDERS, attention
from kgdgl.ops.activation import activated
from kgdgl.ops.adam import dense_adam, row_adam
from kgdgl.ops.adjacency import PathQueries
from kgdgl.ops.composition import Composition, Scales, compose_aggregate
from kgdgl.ops.correlation import circular_correlation
from kgdgl.ops.dropping import dropped
from kgdgl.ops.known import spread
from kgdgl.ops.l1_distance import l1_scores
from kgdgl.ops.loss_gradient import loss_gradient
from kgdgl.ops.membership import are_known
from kgdgl.ops.normalised_tanh import normalised_tanh
from kgdgl.ops.path_counts import hiding
from kgdgl.ops.path_reference import WIDTH, PathLimits, PathWeights
from kgdgl.ops.path_rivals import Answers, Draws, path_rivals
from kgdgl.ops.paths import path_loss, path_values
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.row_adagrad import row_adagrad
from kgdgl.ops.sorting import sorted_ids
from kgdgl.ops.tall_products import tall_product
from kgdgl.ops.thinning import thin_messages
from kgdgl.ops.top_k import top_k
from kgdgl.ops.transposition import transposed
from kgdgl.ops.triple_terms import triple_terms
from kgdgl.sampling.fanouts import Fanout
from kgdgl.sampling.padding import numbered
from kgdgl.sampling.pooling import pool_of

Case = Callable[[Inputs], Iterator[Tensor]]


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


def correlation(draw: Inputs) -> Iterator[Tensor]:
    for dim in (1, 37, 200):
        a, b = _leaves(draw.features(2, 21, dim), draw.features(21, dim))
        yield from draw.with_gradients([circular_correlation(a, b)], [a, b])


def composition(draw: Inputs) -> Iterator[Tensor]:
    index = draw.graph()
    for op, dim, loops in zip(Composition, (7, 136, 22), (True, True, False), strict=True):
        vectors = draw.features(NODES, dim), draw.features(2 * RELATIONS + loops, dim)
        inputs, scales = _leaves(*vectors, draw.floats(3000)), Scales(draw.floats(NODES).cos(), dim > 7)
        out = compose_aggregate(index, inputs[0], inputs[1], inputs[2], op, scales, loops)
        yield from draw.with_gradients([out], inputs)


def sorting(draw: Inputs) -> Iterator[Tensor]:
    for size, limit in (70, 9), (2500, 70_000):
        yield from sorted_ids(draw.ids(limit, size), limit)


def thinning(draw: Inputs) -> Iterator[Tensor]:
    for messages in None, draw.ids(600, 77).int():
        yield thin_messages(draw.ids(300, 50).sort().values, messages, 300, 0.3, 7)


def dropout(draw: Inputs) -> Iterator[Tensor]:
    inputs = _leaves(draw.features(21, 137))
    yield from draw.with_gradients([dropped(inputs[0], 0.3, 5)], inputs)


def whole_matrices(draw: Inputs) -> Iterator[Tensor]:
    for shape in (3, 7), (70, 136):
        inputs = _leaves(3 * draw.floats(*shape))
        yield from draw.with_gradients([activated(transposed(*inputs), torch.tanh)], inputs)
        inputs += _leaves(draw.floats(shape[1], 37) / 30, draw.floats(37), draw.floats(37))
        out = normalised_tanh(tall_product(inputs[0], inputs[1]), inputs[2], inputs[3], 1e-5)[0]
        yield from draw.with_gradients([out], inputs)


def loss(draw: Inputs) -> Iterator[Tensor]:
    for columns, binary in product([64, 2501], [True, False]):
        ids = draw.ids(100, columns).sort().values.int() if columns == 64 else None
        logits, bias = draw.features(5, columns), draw.floats(columns)
        targets = ids, draw.ids(columns, 5).int(), *spread(draw.known(5, columns))
        yield from loss_gradient(logits, bias, *targets, draw.floats(5), binary, 0.1)
        yield logits


def ranking(draw: Inputs) -> Iterator[Tensor]:
    for columns in (37, 2501):
        scores, known = (20 * draw.floats(4, columns)).round(), draw.known(4, columns)
        yield are_known(draw.ids(columns, 4, 99, padded=True), known)
        yield filtered_ranks(scores, draw.ids(columns, 4), known)
        yield from (*top_k(scores, 10, known), *top_k(scores, 600, known))


def distances(draw: Inputs) -> Iterator[Tensor]:
    for dim in (7, 68):
        inputs = _leaves(draw.floats(70, dim), draw.floats(131, dim))
        yield from draw.with_gradients([l1_scores(*inputs)], inputs)


def triples(draw: Inputs) -> Iterator[Tensor]:
    batch = torch.stack([draw.ids(30, 21), draw.ids(RELATIONS, 21), draw.ids(30, 21)], dim=1)
    for dim, half in ((7, 0), (75, 37)):
        entities, relations = _leaves(draw.floats(30, dim), draw.floats(2 * RELATIONS, dim))
        terms = [term for term in triple_terms(entities, relations, batch, half) if term is not None]
        yield from draw.with_gradients(terms, [entities, relations])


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


def paths(draw: Inputs) -> Iterator[Tensor]:
    graph, size = draw.graph(edges=200).adjacency, 2 * RELATIONS
    subjects = draw.ids(NODES - 10, 3).int()
    answers, relations = graph.pairs[graph.offsets[subjects]].T.contiguous()
    queries, counts = hiding(PathQueries(graph, subjects, relations), answers, draw.ids(2, 3) > 0, size)
    candidates, corrections = path_rivals(queries, Answers.of(graph, size), Draws(2, 3, 4, 4), 1)
    yield from (counts, candidates, corrections)
    shapes = (3, 44, WIDTH), (size, 3, 2, WIDTH), (4, 2, WIDTH, WIDTH), (size, 2 * WIDTH)
    inputs, limits = _leaves(*(0.3 * draw.floats(*shape) for shape in shapes)), PathLimits(12, 40, 2)
    scoring, bare = PathWeights(*inputs), PathWeights(inputs[0][:, :34], inputs[1], inputs[2][:3])
    yield path_values(queries, candidates, scoring, limits)
    yield from draw.with_gradients(
        [path_loss(queries, candidates, corrections, scoring, limits, 4.0)], inputs
    )
    yield from draw.with_gradients([path_values(queries, candidates[:, :5], bare, limits)], inputs[:3])


#: Cases whose kernels also take half precision.
MIXED: tuple[Case, ...] = (correlation, composition, dropout, attention, loss)
_SINGLE = ranking, whole_matrices, distances, triples, row_updates
CASES: tuple[Case, ...] = (
    sampling,
    weighted_sampling,
    sorting,
    thinning,
    *MIXED,
    *_SINGLE,
    *RECOMMENDERS,
    dense_updates,
    paths,
)
