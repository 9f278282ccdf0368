"""Which training edges a link's score rests on."""

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.links.model.table_scorer import TableScorer
from kgdgl.links.model.tables import TableModel
from kgdgl.links.queries import Queries
from kgdgl.sampling.blocks import sample_blocks


def edge_contributions(module: TableModel, index: GraphIndex, triple: Tensor) -> tuple[Tensor, Tensor]:
    """The edges whose messages reach a triple's head or tail, and what each adds to the score.

    That is the derivative by the edge's weight: to first order, what the score loses without the edge.
    """
    ends, places = triple[::2].unique(return_inverse=True)
    sources, blocks = sample_blocks(index, ends, [-1] * len(module.encoder.layers), seed=0)
    edges, numbers = torch.cat([block.messages % index.num_edges for block in blocks]).unique(
        return_inverse=True
    )
    with torch.enable_grad():
        weights = torch.ones(len(edges), device=index.device, requires_grad=True)
        encoded = module(
            blocks, sources, ends, weights[numbers].split([len(block.source) for block in blocks])
        )
        score = TableScorer(module.decoder, encoded).scores_of(
            Queries(places[:1], triple[1:2]), places[None, 1:]
        )
        return edges, torch.autograd.grad(score.sum(), weights)[0]
