"""The `etypes=` argument: a relation id for each edge of a homogeneous graph."""

from typing import TYPE_CHECKING

from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph.index import MAX_RELATIONS
from kgdgl.graph.structure import structure_of
from kgdgl.ops.checks import check_ids

if TYPE_CHECKING:
    from dgl import DGLGraph


def checked_etypes(graph: "DGLGraph", etypes: Tensor, num_relations: int | None) -> tuple[Tensor, int]:
    """`etypes` as a vector on the graph's device, and R: `num_relations`, or else the largest id plus one."""
    if len(graph.canonical_etypes) > 1 or len(structure_of(graph).sources.counts) > 1:
        raise InputError(
            "etypes= is for a homogeneous graph. Leave it out: these edge types are the relations."
        )
    etypes, num_relations = checked_relations(etypes, graph.num_edges(), num_relations)
    return etypes.to(graph.device), num_relations


def checked_relations(etypes: Tensor, count: int, num_relations: int | None) -> tuple[Tensor, int]:
    """The same for `count` edges, on any device."""
    if etypes.shape not in ((count,), (count, 1)):
        raise InputError(f"etypes has shape {tuple(etypes.shape)}, but the graph has {count:,} edges.")
    check_ids(etypes, MAX_RELATIONS if num_relations is None else num_relations, "Relation")
    if num_relations is None:
        num_relations = int(etypes.max()) + 1 if count else 1
    return etypes.flatten(), num_relations
