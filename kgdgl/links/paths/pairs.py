"""How often to hide a fact's whole pair, so that training resembles the facts that were held out."""

import torch
from torch import Tensor

from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.queries import Queries
from kgdgl.ops.path_counts import hiding

_FACTS = 4096  # in each sample


def pair_share(graph: PathGraph, held_out: Tensor) -> float:
    """The share for which a fact being learnt shows an edge between its ends as often as those `held_out` do.

    Many facts have no other edge there to hide, so this is less than the share of unlinked held-out pairs.
    """
    possible = _linked_share(graph, graph.triples)
    return max(0.0, 1 - _linked_share(graph, held_out) / possible) if possible and len(held_out) else 0.0


def _linked_share(graph: PathGraph, facts: Tensor) -> float:
    """The share of `facts` whose ends some other fact of the graph joins."""
    heads, relations, tails = facts[:: 1 + len(facts) // _FACTS].to(graph.triples.device).unbind(1)
    queries, alone = graph.asked(Queries(heads, relations)), torch.zeros_like(heads, dtype=torch.bool)
    left = [hiding(queries, tails, whole, 2 * graph.num_relations)[1].sum(1) for whole in (alone, ~alone)]
    return int((left[0] > left[1]).sum()) / max(1, len(heads))
