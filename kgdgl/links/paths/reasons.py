"""The paths behind a score.

What paths add to a score flows back from the answer through the layers. At each node it divides among the
messages that arrived and the node's own earlier state, by gradient times input.
A walk's part is the product of its shares, and goes to the path that is left once its loops are erased.
Gradients miss what a path shares with others, so the best few paths are then checked by removing them.
"""

import heapq
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple

import torch
from torch import Tensor

from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.paths.model import PathModel
from kgdgl.links.paths.scorer import PathScorer
from kgdgl.links.queries import Queries
from kgdgl.ops.path_reference import Messages, PathWeights, messages_of, scores_of, states_of

_BEAM = 200  # partial walks that are followed, beyond the k asked for
_CHECKED, _BY_REMOVAL = 8, 0.75  # paths that are removed in turn, and how much of their shares that decides
_MOST_COPIED = 1 << 25  # edges

#: A node, then (relation, node) for each step on to the answer.
type Walk = tuple[int, ...]


class Path(NamedTuple):
    rows: list[int]  # of the graph's triples, from the subject to the answer
    contribution: float


class Paths(NamedTuple):
    """The contributions of all paths, listed or not, add up to `score - pathless`."""

    paths: list[Path]  # the largest contribution first
    score: float
    pathless: float  # the score if no path reached the answer


@torch.inference_mode(False)
def best_paths(
    model: PathModel,
    graph: PathGraph,
    subject: int,
    relation: int,
    answer: int,
    k: int,
    is_fact: bool = False,
) -> Paths:
    """The k paths from the subject to the answer that do most for its score. `relation` may be an inverse.

    A link that `is_fact` of the graph is hidden.
    """
    subjects, relations, answers = torch.tensor(
        [[subject], [relation], [answer]], device=graph.triples.device
    )
    queries = Queries(subjects, relations)
    hidden = answers if is_fact else torch.full_like(answers, -1)
    with torch.no_grad():
        asked, weights = model.asking(graph, queries, hidden)
    weights = PathWeights(*(weight.detach() for weight in weights if weight is not None))
    with torch.enable_grad():
        layers = [_watched(layer) for layer in messages_of(asked, 0, answers, weights, model.limits)]
        states = states_of(asked, 0, answers, weights, layers)
        score, pathless = (scores_of(asked, 0, answers, weights, state) for state in (states, 0 * states))
        gain = (score - pathless).item()
        (score if gain >= 0 else -score).backward()
    walks: dict[tuple[int, ...], float] = {(answer,): 1.0} if len(layers[-1].nodes) else {}
    for layer in reversed(layers):
        walks = _extended(walks, layer, subject, _BEAM + k)
    walks.pop((answer,), None)

    def score_on(facts: PathGraph) -> float:
        return PathScorer(model, facts).scores_of(queries, answers[None], hidden).item()

    affordable = _MOST_COPIED // max(1, len(graph.adjacency.pairs))  # each check copies the graph
    whole, best = score_on(graph), _best(walks, min(_CHECKED, affordable))
    walks |= _divided_anew(
        best, {walk: max(0, gain * (whole - score_on(_without(graph, walk)))) for walk in best}
    )
    paths = [Path(_rows(graph, walk), gain * share) for walk, share in _best(walks, k).items()]
    return Paths(paths, score.item(), pathless.item())


def _without(graph: PathGraph, walk: Walk) -> PathGraph:
    edges = torch.tensor(walk).unfold(0, 3, 2)
    inverses = edges.flip(1)
    inverses[:, 1] = (inverses[:, 1] + graph.num_relations) % (2 * graph.num_relations)
    return replace(graph, adjacency=graph.adjacency.without(torch.cat([edges, inverses])))


def _divided_anew(walks: dict[Walk, float], losses: dict[Walk, float]) -> dict[Walk, float]:
    """The walks, with most of their joint share divided by what the score loses without each."""
    if not any(losses.values()):
        return walks
    scale = sum(walks.values()) / sum(losses.values())
    return {
        walk: (1 - _BY_REMOVAL) * share + _BY_REMOVAL * scale * losses[walk] for walk, share in walks.items()
    }


def _best(walks: dict[Walk, float], k: int) -> dict[Walk, float]:
    return dict(heapq.nlargest(k, walks.items(), key=lambda entry: entry[1]))


def _watched(layer: Messages) -> Messages:
    stays = layer.weights.new_ones(len(layer.nodes))
    return layer._replace(weights=layer.weights.requires_grad_(), stays=stays.requires_grad_())


def _extended(walks: dict[Walk, float], layer: Messages, subject: int, beam: int) -> dict[Walk, float]:
    """The best walks once they have gone back through one more layer, best first."""
    steps = {node: _steps(layer, node, beam) for node in {walk[0] for walk in walks}}
    longer = defaultdict[Walk, float](float)
    for walk, share in walks.items():
        for source, relation, part in steps[walk[0]]:
            longer[walk if relation < 0 else _joined(source, relation, walk, subject)] += share * part
    return _best(longer, beam)


def _steps(layer: Messages, node: int, most: int) -> list[tuple[int, int, float]]:
    """Where a node's state came from: the source, the relation (-1 for its own old state) and the share."""
    assert layer.stays is not None and layer.stays.grad is not None and layer.weights.grad is not None
    arrived, own = layer.targets == node, layer.nodes == node
    sources = torch.cat([layer.sources[arrived], layer.nodes[own]])
    relations = torch.cat([layer.relations[arrived], layer.relations.new_tensor([-1])])
    effects = torch.cat(
        [layer.weights.grad[arrived] * layer.weights.detach()[arrived], layer.stays.grad[own]]
    )
    effects = effects.relu() if (effects > 0).any() else effects.abs()
    shares, best = (effects / effects.sum()).topk(min(most, int((effects > 0).sum())))
    return list(zip(sources[best].tolist(), relations[best].tolist(), shares.tolist(), strict=True))


def _joined(source: int, relation: int, walk: Walk, subject: int) -> Walk:
    """The walk with a step before it. Only an entity that is its own answer keeps a loop."""
    nodes = walk[: -1 if walk[-1] == subject else None : 2]
    return walk[2 * nodes.index(source) :] if source in nodes else (source, relation, *walk)


def _rows(graph: PathGraph, walk: Walk) -> list[int]:
    """The first row of each step's triple."""
    rows, count = [], graph.num_relations
    for source, relation, target in zip(walk[::2], walk[1::2], walk[2::2], strict=False):
        head, tail = (source, target) if relation < count else (target, source)
        found: Tensor = (graph.triples[:, 0] == head).nonzero()[:, 0]
        rows.append(
            int(found[(graph.triples[found, 1] == relation % count) & (graph.triples[found, 2] == tail)][0])
        )
    return rows
