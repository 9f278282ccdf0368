"""A small run of each operator that scores or ranks links."""

from collections.abc import Iterator
from itertools import product

import torch
from torch import Tensor

from kgdgl.doctor.random_inputs import NODES, RELATIONS, Inputs, leaves
from kgdgl.ops.adjacency import PathQueries
from kgdgl.ops.known import spread
from kgdgl.ops.l1_distance import l1_scores
from kgdgl.ops.loss_gradient import loss_gradient
from kgdgl.ops.membership import are_known
from kgdgl.ops.path_counts import hiding
from kgdgl.ops.path_reference import WIDTH, PathLimits, PathWeights
from kgdgl.ops.path_rivals import Answers, Draws, path_rivals
from kgdgl.ops.paths import path_loss, path_values
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.top_k import top_k
from kgdgl.ops.triple_terms import triple_terms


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
        inputs = leaves(draw.floats(70, dim), draw.floats(131, dim))
        yield from draw.with_gradients([l1_scores(*inputs)], inputs)


def triples(draw: Inputs) -> Iterator[Tensor]:
    batch = torch.stack([draw.ids(30, 21), draw.ids(RELATIONS, 21), draw.ids(30, 21)], dim=1)
    for dim, half in ((7, 0), (75, 37)):
        entities, relations = leaves(draw.floats(30, dim), draw.floats(2 * RELATIONS, dim))
        terms = [term for term in triple_terms(entities, relations, batch, half) if term is not None]
        yield from draw.with_gradients(terms, [entities, relations])


def paths(draw: Inputs) -> Iterator[Tensor]:
    graph, size = draw.graph(edges=200).adjacency, 2 * RELATIONS
    subjects = draw.ids(NODES - 10, 3).int()
    answers, relations = graph.pairs[graph.offsets[subjects]].T.contiguous()
    queries, counts = hiding(PathQueries(graph, subjects, relations), answers, draw.ids(2, 3) > 0, size)
    candidates, corrections = path_rivals(queries, Answers.of(graph, size), Draws(2, 3, 4, 4), 1)
    yield from (counts, candidates, corrections)
    shapes = (3, 44, WIDTH), (size, 3, 2, WIDTH), (4, 2, WIDTH, WIDTH), (size, 2 * WIDTH)
    inputs, limits = leaves(*(0.3 * draw.floats(*shape) for shape in shapes)), PathLimits(12, 40, 2)
    scoring, bare = PathWeights(*inputs), PathWeights(inputs[0][:, :34], inputs[1], inputs[2][:3])
    yield path_values(queries, candidates, scoring, limits)
    yield from draw.with_gradients(
        [path_loss(queries, candidates, corrections, scoring, limits, 4.0)], inputs
    )
    yield from draw.with_gradients([path_values(queries, candidates[:, :5], bare, limits)], inputs[:3])
