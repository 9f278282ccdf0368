"""The path model in plain torch, one query at a time. csrc/core/paths.h has the kernels' side.

The subject's state starts from the query, and all others from zero. With n_v = 1 + deg v, a layer computes

    m_v = Σ_(u,r,v) h_u ⊙ w_r           w_r = Σ_j mix_j basis_rj + [r = q] same + [r = q⁻¹] inverse
    z_v = (m_v ⊙ (sum + root / √n_v + mean / n_v)) W₁ + h_v W₂ + bias + degree log n_v
    h_v' = h_v + relu(ρ z_v ⊙ gain + shift + √ρ size)           ρ = (mean z_v² + 0.01)^-½

for the nodes that messages have reached. The lower-case vectors are the query's own.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.ops.adjacency import PathQueries, edges_of
from kgdgl.ops.draws import random_bits, streams

WIDTH = 32
PRIOR = -8.0  # added to every score, so that scores start near the log-probabilities that they are to be
LAYER_ROWS = "mix", "same", "inverse", "sum", "root", "mean", "bias", "degree", "gain", "shift", "size"
HEAD_ROWS = "bias", "degree", "count", "seen", "out"  # each is two rows long


class PathWeights(NamedTuple):
    """Without `kinds` there is no head, and `own` and `matrices` lack its parts."""

    own: Tensor  # [queries, rows, WIDTH]: the start, LAYER_ROWS for each layer, then HEAD_ROWS
    basis: Tensor  # [2R, layers, rank, WIDTH]
    matrices: Tensor  # [layers + 1, 2, WIDTH, WIDTH]; the last two are the head's
    kinds: Tensor | None = None  # [2R, 2 WIDTH]: what a candidate's edges of each relation say of it


class PathLimits(NamedTuple):
    """What bounds the cost of a query, and the seed of the samples that keep to it."""

    budget: int  # messages in each layer but the last
    fan_in: int  # edges that a candidate reads in the last
    seed: int = 0


class Messages(NamedTuple):
    """A layer's messages, and the nodes that it updates. `sources` and `targets` are node ids."""

    sources: Tensor
    relations: Tensor
    targets: Tensor
    weights: Tensor
    nodes: Tensor  # sorted
    #: For explanations, a factor on each node's old state. Gradients then take the norm ρ for a constant.
    stays: Tensor | None = None


def messages_of(
    queries: PathQueries, query: int, candidates: Tensor, weights: PathWeights, limits: PathLimits
) -> list[Messages]:
    """Each layer's messages: pushed out from the frontier, but in the last layer pulled by the candidates."""
    size, layers = weights.basis.shape[:2]
    senders = frontier = queries.subjects[query, None].long()
    found = []
    for layer in range(layers - 1):
        senders = frontier if len(frontier) <= limits.budget + 1 else senders
        fan_out = _fan_out(queries.graph.offsets[senders + 1] - queries.graph.offsets[senders], limits.budget)
        sources, relations, targets, stands_for = _sample(
            queries, query, senders, fan_out, limits.seed, layer
        )
        frontier = torch.cat([frontier, targets]).unique()
        found.append(Messages(sources, relations, targets, torch.ones_like(stands_for), frontier))
    asked = candidates[candidates >= 0].long().unique()
    pulled = _sample(queries, query, asked, limits.fan_in, limits.seed, layers - 1)
    targets, inverses, sources, stands_for = (part[torch.isin(pulled[2], frontier)] for part in pulled)
    nodes = torch.cat([targets, asked[torch.isin(asked, frontier)]]).unique()
    return [*found, Messages(sources, (inverses + size // 2) % size, targets, stands_for, nodes)]


def states_of(
    queries: PathQueries, query: int, candidates: Tensor, weights: PathWeights, layers: list[Messages]
) -> Tensor:
    """The candidates' states after `layers`, [candidates, WIDTH]."""
    own, asked, size = weights.own[query], queries.relations[query], len(weights.basis)
    nodes, states, ids = queries.subjects[query, None].long(), own[:1], torch.arange(size, device=own.device)
    for layer, messages in enumerate(layers):
        row = dict(zip(LAYER_ROWS, own[1 + layer * len(LAYER_ROWS) :], strict=False))
        vectors = row["mix"][: weights.basis.shape[2]] @ weights.basis[:, layer]
        vectors = vectors + (ids == asked)[:, None] * row["same"]
        vectors = vectors + (ids == (asked + size // 2) % size)[:, None] * row["inverse"]
        sent = (
            _rows(states, nodes, messages.sources) * vectors[messages.relations] * messages.weights[:, None]
        )
        old, nodes = _rows(states, nodes, messages.nodes), messages.nodes
        sums = torch.zeros_like(old).index_add(0, torch.searchsorted(nodes, messages.targets), sent)
        old = old if messages.stays is None else old * messages.stays[:, None]
        mixed = _mixed(sums, old, 1 + _degrees(queries, query, nodes), row, weights.matrices[layer])
        inverse = (mixed.square().mean(1, keepdim=True) + 0.01).rsqrt()
        inverse = inverse if messages.stays is None else inverse.detach()
        states = old + (mixed * inverse * row["gain"] + row["shift"] + inverse.sqrt() * row["size"]).relu()
    return _rows(states, nodes, candidates.long())


def scores_of(
    queries: PathQueries, query: int, candidates: Tensor, weights: PathWeights, states: Tensor
) -> Tensor:
    """The head: a hidden layer over a candidate's state and its edges' counts by relation. Padding gets 0."""
    assert weights.kinds is not None
    size, nodes = len(weights.kinds), candidates.long().clamp(min=0)
    owners, relations, neighbors = edges_of(queries.graph, nodes)
    seen = ~queries.hides(query, nodes[owners], relations, neighbors)
    counts = states.new_zeros(len(nodes), size)
    counts.index_put_((owners, relations), seen.to(states.dtype), accumulate=True)
    count = counts[:, (queries.relations[query] + size // 2) % size, None].log1p()
    row = dict(zip(HEAD_ROWS, weights.own[query, -2 * len(HEAD_ROWS) :].view(-1, 2 * WIDTH), strict=True))
    hidden = states @ torch.cat([*weights.matrices[-1]], dim=1) + counts.log1p() @ weights.kinds + row["bias"]
    hidden = hidden + counts.sum(1, True).log1p() * row["degree"] + count * row["count"]
    return ((hidden + (count > 0) * row["seen"]).relu() @ row["out"] + count[:, 0] + PRIOR) * (
        candidates >= 0
    )


def reference(queries: PathQueries, candidates: Tensor, weights: PathWeights, limits: PathLimits) -> Tensor:
    """Scores [queries, columns], or without a head states [queries, columns, WIDTH]."""
    values = [weights.own.new_zeros(0, candidates.shape[1], *([WIDTH] if weights.kinds is None else []))]
    for query, ids in enumerate(candidates.expand(len(queries.subjects), -1)):
        states = states_of(queries, query, ids, weights, messages_of(queries, query, ids, weights, limits))
        values.append(
            (states if weights.kinds is None else scores_of(queries, query, ids, weights, states))[None]
        )
    return torch.cat(values)


def _mixed(sums: Tensor, old: Tensor, sizes: Tensor, row: dict[str, Tensor], matrices: Tensor) -> Tensor:
    sizes = sizes.to(sums.dtype)[:, None]
    scaled = sums * (row["sum"] + row["root"] / sizes.sqrt() + row["mean"] / sizes)
    return scaled @ matrices[0] + old @ matrices[1] + row["bias"] + row["degree"] * sizes.log()


def _rows(states: Tensor, nodes: Tensor, wanted: Tensor) -> Tensor:
    """The states of `wanted`, given those of the sorted `nodes`; any other's is zero."""
    places = torch.where(torch.isin(wanted, nodes), torch.searchsorted(nodes, wanted), len(nodes))
    return torch.cat([states, states.new_zeros(1, WIDTH)])[places]


def _degrees(queries: PathQueries, query: int, nodes: Tensor) -> Tensor:
    degrees = queries.graph.offsets[nodes + 1] - queries.graph.offsets[nodes]
    if queries.others is None or queries.hidden is None:
        return degrees
    ends = (nodes == queries.subjects[query]) | (nodes == queries.others[query])
    return degrees - ends * queries.hidden[query].sum()


def _fan_out(degrees: Tensor, budget: int) -> int:
    """The largest k from 1 to `budget` for which nodes that send k messages at most keep to the budget."""
    low, high = 1, budget + 1
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if degrees.clamp(max=middle).sum() <= budget else (low, middle)
    return low


def _sample(
    queries: PathQueries, query: int, nodes: Tensor, k: int, seed: int, layer: int
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """At most k edges of each node, evenly spaced: the node, the relation, the neighbour and the weight."""
    begins = queries.graph.offsets[nodes].long()
    degrees = queries.graph.offsets[nodes + 1] - begins
    sizes, steps = degrees.clamp(max=k), (degrees.clamp(min=k) << 16) // k
    bits = random_bits(streams(seed, nodes), nodes.new_tensor(layer))
    owners = torch.repeat_interleave(sizes)
    draws = torch.arange(len(owners), device=nodes.device) - (sizes.cumsum(0) - sizes)[owners]
    places = (((begins << 16) + ((bits >> 16) * steps >> 16))[owners] + draws * steps[owners]) >> 16
    neighbors, relations = queries.graph.pairs[places].long().unbind(1)
    seen = ~queries.hides(query, nodes[owners], relations, neighbors)
    return nodes[owners][seen], relations[seen], neighbors[seen], (degrees / k).clamp(min=1)[owners][seen]
