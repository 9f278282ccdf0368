"""A trained recommender's fields and weights for today's catalogue, without training."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.answers.predictor import unfilled
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.recommend.data.catalogue.today import Today
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.telling_edges import most_telling
from kgdgl.recommend.model.fixed_fields import FixedFields, new_module
from kgdgl.recommend.model.recommender import Recommender
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.store.tensors import weights_of

_EXAMPLES = 2000  # of the trained entities that have the fewest items


def restocked(
    today: Today, module: Recommender, fields: FixedFields, options: RecommenderOptions
) -> tuple[Recommender, FixedFields]:
    """Only the items that have changed get new fields, so the others keep their scores."""
    record, moved, device = today.record, torch.from_numpy(today.moved), fields.nodes.device
    edges = _field_edges(record, today.changed, fields.nodes.shape[1])
    table = module.nodes.weight.new_zeros(len(record.nodes), module.nodes.weight.shape[1])
    table[moved.to(device)] = module.nodes.weight
    degrees = torch.zeros(len(table)).index_put_((moved,), fields.counts.degrees.cpu())
    _stand_in(table, record, edges[:, 2].unique(), degrees)
    fields = _with_fields(fields, edges, torch.from_numpy(today.changed), moved, record)
    grown, weights = unfilled(lambda: new_module(record, fields, options)), weights_of(module)
    for name, weight in weights_of(grown).items():
        weight.data = table if name == "nodes.weight" else weights[name].data
    return grown.to(device), fields


def _field_edges(record: Record, items: np.ndarray, k: int) -> Tensor:
    """Up to `k` edges of each of `items`, as int64 [n, 3] in their order, to nodes that lead somewhere."""
    wanted = torch.zeros(len(record.nodes), dtype=torch.bool).index_fill_(0, torch.from_numpy(items), True)
    every = record.edges
    edges = torch.cat([every[wanted[every[:, 0]]], every[wanted[every[:, 2]]].flip(1)]).long()
    degrees = torch.bincount(every[:, ::2].flatten(), minlength=len(wanted))
    if record.features is None:
        edges = edges[(degrees[edges[:, 2]] > 1) | (edges[:, 2] < len(record.items))]
    edges = edges[most_telling(edges, degrees, len(record.items), k)]
    return edges[edges[:, 0].argsort(stable=True)]


def _stand_in(table: Tensor, record: Record, nodes: Tensor, degrees: Tensor) -> None:
    """Give vectors to those of `nodes` that were in no field, as the author of one book was in none.

    Each gets the mean direction of its liked items, at the length that such means have in trained ones.
    """
    items = len(record.items)
    untrained = nodes[(nodes >= items) & (degrees[nodes] == 0)]
    if not len(untrained):
        return
    trained = items + degrees[items:].nonzero()[:, 0]
    trained = trained[degrees[trained].argsort(stable=True)[:_EXAMPLES]]
    means = _mean_directions(table, record, torch.cat([untrained, trained]))
    own, examples = means.split([len(untrained), len(trained)])
    scale = (table[trained] * examples).sum() / examples.square().sum() if examples.any() else 1
    table[untrained] = scale * own


def _mean_directions(table: Tensor, record: Record, nodes: Tensor) -> Tensor:
    places = torch.full((len(table),), -1).index_put_((nodes,), torch.arange(len(nodes)))
    liked = functional.pad(record.likes.counts(len(record.items)), (0, len(record.entities))) > 0
    ends = record.edges[:, ::2]
    pairs = torch.cat([part[liked[part[:, 0]] & (places[part[:, 1]] >= 0)] for part in (ends, ends.flip(1))])
    owners = places[pairs[:, 1]].to(table.device)
    sums = table.new_zeros(len(nodes), table.shape[1])
    sums.index_add_(0, owners, functional.normalize(table[pairs[:, 0]], dim=1))
    return sums / torch.bincount(owners, minlength=len(nodes)).clamp(min=1)[:, None]


def _with_fields(
    fields: FixedFields, edges: Tensor, changed: Tensor, moved: Tensor, record: Record
) -> FixedFields:
    """`fields` in today's numbering, with `edges` as those of the `changed` items."""
    shape = len(record.items) if fields.hops < 2 else len(record.nodes), fields.nodes.shape[1]
    nodes, relations = torch.full(shape, -1, dtype=torch.int32), torch.zeros(shape, dtype=torch.int32)
    rows, renumbered = moved[: len(fields.nodes)], functional.pad(moved, (0, 1), value=-1).int()
    nodes[rows], relations[rows] = renumbered[fields.nodes.cpu()], fields.relations.cpu()
    nodes[changed], relations[changed] = -1, 0
    owners = edges[:, 0].contiguous()
    slots = torch.arange(len(edges)) - torch.searchsorted(owners, owners)
    nodes[owners, slots], relations[owners, slots] = edges[:, 2].int(), edges[:, 1].int()
    counts, device = _with_counts(fields.counts, edges, changed, moved, record), fields.nodes.device
    return FixedFields(nodes.to(device), relations.to(device), counts, fields.hops, fields.num_relations)


def _with_counts(
    counts: RelationCounts, edges: Tensor, changed: Tensor, moved: Tensor, record: Record
) -> RelationCounts:
    owners, pairs = moved.repeat_interleave(counts.offsets.diff().cpu()), counts.pairs.cpu()
    kept, width = ~torch.isin(owners, changed), len(record.relations)
    kinds, sizes = (edges[:, 0] * width + edges[:, 1]).unique(return_counts=True)
    owners, order = torch.cat([owners[kept], kinds // width]).sort(stable=True)
    pairs = torch.cat([pairs[kept], torch.stack([kinds % width, sizes], dim=1).int()])[order]
    offsets = torch.searchsorted(owners, torch.arange(len(record.nodes) + 1))
    return RelationCounts(offsets.to(counts.pairs.device), pairs.to(counts.pairs.device))
