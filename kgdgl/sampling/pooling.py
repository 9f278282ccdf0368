"""Laying out a graph's pool, once for a direction, a set of weights and a kind of fan-out."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor

from kgdgl.errors import InputError, suggestion
from kgdgl.graph.features import by_canonical_type, message_weights, parts_of
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.snapshot import Snapshot
from kgdgl.graph.structure import Graph, structure_of
from kgdgl.ops.grouping import Rows, grouped
from kgdgl.ops.weighted_draws import line_ends
from kgdgl.sampling.limits import rows_of
from kgdgl.sampling.pool import Groups, Pool

_KEPT = 4  # sets of weights for each direction, so that samplers which take turns do not rebuild theirs


def pool_of(
    graph: Graph, index: GraphIndex, direction: str, prob: Any = None, by_relation: bool = False
) -> Pool:
    """The pool of the graph's index. It is kept with the index, and serves until `prob` changes."""
    parts = {} if prob is None else _given_weights(graph, prob)
    key, tensors = (direction, by_relation, *parts), list(parts.values())
    kept: list[tuple[Snapshot, Pool]] = index.pools.get(key, [])
    for serves in Snapshot.unwritten, Snapshot.equals:
        for snapshot, pool in kept:
            if serves(snapshot, tensors):
                return pool
    with torch.inference_mode(False), torch.no_grad():
        weights = None if prob is None else _checked_weights(graph, parts).to(index.device)
        pool = _laid_out(index, rows_of(direction), weights, by_relation)
        index.pools[key] = [(Snapshot(tensors), pool), *kept[: _KEPT - 1]]
    return pool


def _given_weights(graph: Graph, prob: Any) -> dict[Any, Tensor]:
    """The user's own tensors, by edge type; or one for all types, under None."""
    if isinstance(prob, Tensor):
        return {None: prob}
    edges = structure_of(graph).edges
    if isinstance(prob, str):
        frames = dict(zip(edges.counts, getattr(graph, "_edge_frames", ()), strict=False))
        if not (found := {name: frame[prob] for name, frame in frames.items() if prob in frame}):
            hint = suggestion(prob, {name for frame in frames.values() for name in frame})
            raise InputError(f"prob names no edge feature of the graph: {prob!r}.{hint}")
        return found
    if isinstance(prob, Mapping):
        parts = {name: _as_tensor(part) for name, part in by_canonical_type(graph, prob).items()}
        return parts_of(edges, parts, "prob")
    return {None: _as_tensor(prob)}


def _as_tensor(weights: Any) -> Tensor:
    try:
        return weights if isinstance(weights, Tensor) else torch.as_tensor(weights, dtype=torch.float64)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError("prob must be a number for each edge, or the name of an edge feature.") from error


def _checked_weights(graph: Graph, parts: dict[Any, Tensor]) -> Tensor:
    """Each message's weight, as float64. A type that lacks the named feature has weights of 1."""
    if any(part.is_complex() for part in parts.values()):
        raise InputError("prob must hold real numbers.")
    given: Any = parts.get(None)
    if given is None:
        device, counts = next(iter(parts.values())).device, structure_of(graph).edges.counts
        ones = {name: torch.ones(count, device=device) for name, count in counts.items() if name not in parts}
        given = {name: part.to(device, torch.float64) for name, part in (parts | ones).items()}
    weights = message_weights(graph, given, "prob")
    assert weights is not None
    weights = weights.double()
    if len(bad := weights[~(weights.isfinite() & (weights >= 0))]):
        raise InputError(f"prob must be finite and not negative, and it holds {bad[0].item()}.")
    return weights


def _laid_out(index: GraphIndex, rows: tuple[int, int], weights: Tensor | None, by_relation: bool) -> Pool:
    if weights is None and not by_relation:
        return Pool(index.incoming, rows)
    sides = (index.relation >= index.num_relations).byte()
    wanted = (sides >= rows[0]) & (sides < rows[1])
    messages = (wanted if weights is None else wanted & (weights > 0)).nonzero()[:, 0]
    keys, relations, count, groups = index.target[messages], index.relation[messages], index.num_targets, None
    if by_relation:
        width = max(index.num_relations, 1)
        found, keys = (keys.long() * width + relations % width).unique(return_inverse=True)
        firsts = torch.arange(count + 1, device=index.device) * width
        count, groups = len(found), Groups(torch.searchsorted(found, firsts), found % width)
    offsets, pairs, order = grouped(keys, index.source[messages], relations, count)
    messages = messages[order]
    ends = None if weights is None else line_ends(weights[messages], offsets)
    return Pool(Rows(offsets.repeat_interleave(2)[:-1], pairs, messages.int()), (0, 2), ends, groups)
