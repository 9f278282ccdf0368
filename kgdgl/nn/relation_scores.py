"""Sums over edges that each weigh exp of a user's score for their relation."""

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph import Features, Graph, GraphIndex, message_weights
from kgdgl.ops.attention import attention_aggregate
from kgdgl.ops.composition import Composition, compose_aggregate
from kgdgl.ops.levels import Level, degree_factors
from kgdgl.ops.precision import summing_dtype
from kgdgl.sampling.fields import Fields

_FLOAT32_LIMIT, _FLOAT64_LIMIT = 40, 400  # on a score whose exp is summed, and that sum raised to -1.5


def check_scores(fields: Fields, scores: Tensor) -> None:
    """Raise unless the trees can be dealt out evenly to users with these scores."""
    trees = len(fields.nodes[0])
    if scores.shape[1:] != (fields.num_relations,) or not len(scores) or trees % len(scores):
        raise InputError(
            f"scores must be [users, {fields.num_relations}], with as many of the {trees:,} trees for each "
            f"user, not {list(scores.shape)}."
        )


def in_range(scores: Tensor) -> Tensor:
    """`scores` in a type that holds their exp. Where looking at them would wait, they are capped instead."""
    scores = scores.to(summing_dtype(scores.dtype))
    if scores.is_cpu and not torch.compiler.is_compiling():
        if not (scores.numel() and float(scores.detach().amax()) > _FLOAT32_LIMIT):
            return scores
        scores = scores.double()
    return scores.clamp(max=_FLOAT64_LIMIT if scores.dtype == torch.float64 else _FLOAT32_LIMIT)


def edge_scores(
    graph: Graph, index: GraphIndex, scores: Tensor, edge_weight: Features | None
) -> tuple[Tensor, Tensor]:
    """Each message's score, and how many edges it stands for."""
    scores = scores.to(summing_dtype(scores.dtype))
    logits = scores.repeat(2).index_select(0, index.relation)
    weights = torch.ones_like(logits)
    for factor in message_weights(graph, edge_weight), index.weights:
        weights = weights if factor is None else weights * factor.to(weights.dtype)
    return logits, weights


def weighted_exp(weights: Tensor, logits: Tensor) -> Tensor:
    """For logits that are large only where the weight is 0, and the result must be 0 too."""
    return weights * logits.clamp(max=_FLOAT32_LIMIT).exp()


def log_totals(index: GraphIndex, logits: Tensor, weights: Tensor, loop: bool) -> Tensor:
    """log Σ weight · exp(logit) over each target's messages, plus 1 with `loop`; 0 where there is nothing."""
    targets, counted = index.target.long(), logits.detach().masked_fill(weights == 0, -torch.inf)
    top = logits.new_zeros(index.num_targets).scatter_reduce(0, targets, counted, "amax", include_self=loop)
    top = top.nan_to_num(neginf=0)
    totals = (-top).exp() if loop else torch.zeros_like(top)
    totals = totals.index_add(0, targets, weighted_exp(weights, logits - top[targets]))
    return top + torch.where(totals > 0, totals, 1).log()


def message_sums(index: GraphIndex, features: Tensor, weights: Tensor) -> Tensor:
    """Σ weight · the source's features, over each target's messages."""
    ones = features.new_ones(2 * index.num_relations, features.shape[1])
    sums = compose_aggregate(index, features, ones, weights, Composition.PRODUCT)
    return sums[0::2] + sums[1::2]


def level_sums(level: Level, table: Tensor, scores: Tensor, weights: Tensor | None = None) -> Tensor:
    """Each node of a level joined with its children, [size, d]. Each user has a run of the nodes.

    weights: exp of the scores, from a caller who knows that they are in range.
    """
    shape, factors, own_factors = (len(scores), len(level.rows) // len(scores)), None, None
    own_rows = None if level.own_rows is None else level.own_rows.view(shape)
    if level.parents is not None and level.children is not None:
        assert level.offsets is not None and level.pairs is not None
        if weights is None:
            weights = (scores := in_range(scores)).exp()
        table = table.double() if scores.dtype == torch.float64 else table
        nodes = level.parents.view(shape), level.children.unflatten(0, shape)
        own_factors, factors = degree_factors(weights, *nodes, level.offsets, level.pairs)
    slots = level.rows.unflatten(0, shape), level.relations.unflatten(0, shape), scores, factors
    return attention_aggregate(table, *slots, own_rows, own_factors, softmax=factors is None).flatten(0, 1)
