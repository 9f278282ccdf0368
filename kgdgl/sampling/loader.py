"""Our sampler for `dgl.dataloading.DataLoader`."""

import weakref
from collections.abc import Sequence
from multiprocessing.context import get_spawning_popen
from typing import Any

import dgl
import torch
from dgl.heterograph import DGLBlock
from torch import Tensor

from kgdgl.graph import index_of
from kgdgl.graph.block_index import RELATION_COUNT
from kgdgl.graph.features import by_canonical_type
from kgdgl.graph.structure import cache_of, structure_of
from kgdgl.sampling.blocks import planned, sampled_hops
from kgdgl.sampling.dgl_blocks import flat_block, typed_block
from kgdgl.sampling.fanouts import check_fanouts
from kgdgl.sampling.limits import rows_of


class FixedNeighborSampler(dgl.dataloading.BlockSampler):
    """Blocks with at most K edges for each node, over all relations and both directions together.

    `fanouts` has a K for each layer, first layer first, or a dict with one for each relation; -1 takes every
    edge. `prob` is as in `sample_fixed`, and `etypes` gives the relations of a homogeneous graph. With
    `typed`, a block has an edge type for each of the graph's, and one named "<name>^-1" for its inverse;
    otherwise it has one, with the relations in `edata[dgl.ETYPE]`, which is far quicker where they are many.
    It is the default for `direction="in"`, and needed for several node types. The other arguments are those
    of DGL's samplers. `torch.manual_seed` fixes the draws.

    >>> graph, sampler = dgl.graph(([0, 1, 2], [1, 2, 3])), FixedNeighborSampler([8, 8])
    >>> for inputs, outputs, blocks in dgl.dataloading.DataLoader(graph, torch.tensor([0]), sampler):
    ...     print(inputs.tolist(), outputs.tolist(), len(blocks))
    [0, 1, 2] [0] 2
    """

    def __init__(
        self,
        fanouts: Sequence[Any],
        direction: str = "both",
        *,
        etypes: Tensor | None = None,
        num_relations: int | None = None,
        prob: Any = None,
        typed: bool | None = None,
        prefetch_node_feats: Any = None,
        prefetch_labels: Any = None,
        prefetch_edge_feats: Any = None,
        output_device: torch.device | str | None = None,
    ) -> None:
        super().__init__(prefetch_node_feats, prefetch_labels, prefetch_edge_feats, output_device)
        check_fanouts(fanouts, fewest=1)
        self._rows = rows_of(direction)
        self.fanouts, self.direction = list(fanouts), direction
        self.etypes, self.num_relations, self.prob = etypes, num_relations, prob
        self.typed = direction == "in" if typed is None else typed
        self._prepared: list[weakref.ref[dgl.DGLGraph]] = []

    def prepare(self, graph: dgl.DGLGraph) -> "FixedNeighborSampler":
        """Index the graph now, so that a loader's workers share the index and need not each build it."""
        self.sample_blocks(graph, {})
        self._prepared = [*(known for known in self._prepared if known() is not None), weakref.ref(graph)]
        return self

    def __getstate__(self) -> tuple[dict[str, Any], list[Any]]:
        """DGL pickles a graph without its index, so on the way to a new worker the sampler carries it.

        Torch sends the tensors as shared memory, and pickle sends the loader's graph and ours as one.
        """
        graphs = [known() for known in self._prepared] if get_spawning_popen() else []
        indexes = [(graph, cache_of(graph)) for graph in graphs if graph is not None]
        return {**vars(self), "_prepared": []}, indexes

    def __setstate__(self, state: tuple[dict[str, Any], list[Any]]) -> None:
        attributes, indexes = state
        self.__dict__.update(attributes)
        for graph, cache in indexes:
            cache_of(graph).update(cache)

    def sample_blocks(
        self, g: dgl.DGLGraph, seed_nodes: Any, exclude_eids: Any = None
    ) -> tuple[Any, Any, list[DGLBlock]]:
        """The input nodes, the output nodes and the blocks. An excluded edge is left out both ways."""
        index, structure = index_of(g, self.etypes, self.num_relations), structure_of(g)
        nodes = structure.targets.joined(seed_nodes, index.device)
        exclude = None
        if exclude_eids is not None:
            exclude = structure.edges.joined(by_canonical_type(g, exclude_eids), index.device)
        one_type = len(structure.edges.counts) == 1 and self.direction == "in"
        typed = len(structure.sources.counts) > 1 or (self.typed and not one_type)
        plan, blocks = planned(g, index, self.fanouts, self.direction, self.prob), list[DGLBlock]()
        for hop in sampled_hops(index, nodes, plan, None, exclude, dtype=structure.id_type):
            block = typed_block(g, index, hop, self._rows) if typed else flat_block(g, index, hop)
            setattr(block, RELATION_COUNT, index.num_relations)
            blocks.insert(0, block if self.output_device is None else block.to(self.output_device))
        return blocks[0].srcdata[dgl.NID], seed_nodes, blocks
