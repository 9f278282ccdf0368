"""The graph as the recommenders number it: item i is node i, and entity e is node items + e.

An entity that stands for an item hands its edges to that item, or a copy to each if there are several.
"""

import torch
from torch import Tensor

from kgdgl.recommend.data.user_items import UserItems


def entity_nodes(item_entities: Tensor, num_entities: int) -> Tensor:
    """Each entity's node: its first item, if it has one. item_entities: [items], -1 where unlinked."""
    nodes = torch.arange(num_entities) + len(item_entities)
    linked = (item_entities >= 0).nonzero()[:, 0]
    return nodes.scatter_reduce_(0, item_entities[linked].long(), linked, "amin")


def node_triples(triples: Tensor, item_entities: Tensor, num_entities: int) -> Tensor:
    """Triples [E, 3] between entities as int32 triples between nodes."""
    nodes = entity_nodes(item_entities, num_entities).int()
    parts = [torch.stack([nodes[triples[:, 0]], triples[:, 1].int(), nodes[triples[:, 2]]], dim=1)]
    linked = (item_entities >= 0).nonzero()[:, 0]
    twins = linked[nodes[item_entities[linked]] != linked]
    copies = UserItems.of(torch.stack([item_entities[twins], twins], dim=1).numpy(), num_entities)
    for end in (0, 2) if len(twins) else ():
        found = copies.rows(triples[:, end].long())
        parts.append(parts[0].repeat_interleave(found.lengths, dim=0))
        parts[-1][:, end] = found.items
    return torch.cat(parts)


def without_dead_ends(triples: Tensor, num_items: int, num_nodes: int) -> Tensor:
    """Without the edges of entities that touch one other node alone, and so join nothing to anything."""
    ends = triples[:, ::2].long()
    lowest, highest = (
        ends.new_zeros(num_nodes).scatter_reduce_(
            0, ends.flatten(), ends.flip(1).flatten(), how, include_self=False
        )
        for how in ("amin", "amax")
    )
    useful = lowest != highest
    useful[:num_items] = True
    return triples[useful[ends].all(1)]
