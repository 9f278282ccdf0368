"""The index of a graph's messages, in the orders that kernels read them."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.ops.adjacency import Adjacency
from kgdgl.ops.checks import check_ids
from kgdgl.ops.grouping import Rows, grouped

MAX_NODES = 2**30 - 1  # a node has two rows, numbered in int32
MAX_EDGES = 2**30 - 1  # and an edge two messages
MAX_RELATIONS = 2**24

_lasting = torch.inference_mode(False)  # what is cached during inference must serve a later backward pass


@dataclass(frozen=True, eq=False)
class GraphIndex:
    """Messages source → target, each with a relation; r + R is the inverse of r.

    In a whole graph of E edges, message e is edge e and message E + e is its inverse. In a block, the
    targets are the first sources. The constructor trusts its ids; `from_triples` checks them.
    """

    source: Tensor  # int32 [messages], like the next two
    relation: Tensor
    target: Tensor
    num_sources: int
    num_targets: int
    num_relations: int  # R
    full_degrees: Tensor | None = None  # in a block, each source's degree in the whole graph
    weights: Tensor | None = None  # in a block, how many messages each sampled one stands for
    real: Tensor | None = None  # in a padded batch, a mask of the sources that are not padding

    @classmethod
    def from_triples(cls, triples: Tensor, num_nodes: int, num_relations: int) -> "GraphIndex":
        """The index of a whole graph. triples: [E, 3], as head, relation, tail."""
        if num_nodes > MAX_NODES or len(triples) > MAX_EDGES:
            raise InputError(f"A graph may have at most {MAX_NODES:,} nodes and {MAX_EDGES:,} edges.")
        check_ids(triples[:, ::2], num_nodes, "Node")
        check_ids(triples[:, 1], num_relations, "Relation")
        heads, relations, tails = triples.int().unbind(1)
        both_ways = torch.cat([relations, relations + num_relations])
        return cls(
            torch.cat([heads, tails]),
            both_ways,
            torch.cat([tails, heads]),
            num_nodes,
            num_nodes,
            num_relations,
        )

    @property
    def device(self) -> torch.device:
        return self.source.device

    @property
    def is_block(self) -> bool:
        return self.full_degrees is not None or self.weights is not None

    @property
    def num_edges(self) -> int:
        """In a block every message is an edge; a whole graph has two messages to an edge."""
        return len(self.source) // (1 if self.is_block else 2)

    def to(self, device: torch.device | str) -> "GraphIndex":
        """This index on `device`; itself if it is there."""
        if self.source[:0].to(device).device == self.device:
            return self
        values = {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}
        moved = {name: value.to(device) for name, value in values.items() if isinstance(value, Tensor)}
        return type(self)(**{**values, **moved})

    def slots(self) -> Tensor:
        """Each message's row in `incoming`: 2v for a forward message to v, 2v + 1 for an inverse one."""
        return torch.add(self.relation >= self.num_relations, self.target, alpha=2)

    @cached_property
    @_lasting
    def incoming(self) -> Rows:
        """(source, relation) by slot."""
        return grouped(self.slots(), self.source, self.relation, 2 * self.num_targets)

    @cached_property
    @_lasting
    def by_source(self) -> Rows:
        """(slot, relation) by source."""
        return grouped(self.source, self.slots(), self.relation, self.num_sources)

    @cached_property
    @_lasting
    def by_relation(self) -> Rows:
        """(slot, source) by relation."""
        return grouped(self.relation, self.slots(), self.source, 2 * self.num_relations)

    @cached_property
    def pools(self) -> dict[Any, Any]:
        """Where `sampling.pooling` keeps what it has laid out."""
        return {}

    @cached_property
    @_lasting
    def adjacency(self) -> Adjacency:
        """The distinct edges that leave each node of a whole graph, in the order that paths take them."""
        return Adjacency.of(self.source, self.relation, self.target, self.num_sources, 2 * self.num_relations)

    @cached_property
    @_lasting
    def degrees(self) -> Tensor:
        """Each source's degree in the whole graph, over both directions, as float32."""
        if self.full_degrees is not None:
            return self.full_degrees
        return self.incoming.offsets[::2].diff().float()

    def of_degrees(self, rule: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Tensor:
        """`rule` of each source's degree, kept for the next layer and step.

        A node without edges counts as having one, since it may still have messages of padding.
        """
        if (rule, dtype) not in self._of_degrees:
            self._of_degrees[rule, dtype] = self._under(rule, dtype)
        return self._of_degrees[rule, dtype]

    @_lasting
    def _under(self, rule: Callable[[Tensor], Tensor], dtype: torch.dtype) -> Tensor:
        return rule(self.degrees.clamp(min=1).to(dtype))

    @cached_property
    def _of_degrees(self) -> dict[object, Tensor]:
        return {}
