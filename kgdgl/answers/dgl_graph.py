"""A trained model's graph as DGL's, with its embeddings as node data."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch

from kgdgl.data.heterographs import heterograph
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError

if TYPE_CHECKING:
    import dgl


class ModelGraph(NamedTuple):
    """triples: [E, 3]; rows: each entity's row of the model's `embeddings()`, or -1 if it has none."""

    entities: Vocabulary
    relations: Vocabulary
    triples: np.ndarray
    rows: np.ndarray

    def with_vectors(self, vectors: np.ndarray) -> "dgl.DGLGraph":
        """A heterograph as `KnowledgeGraph.graph`, whose nodes have an "embedding" and its "row"."""
        if not len(self.triples):
            raise InputError("This model was trained without a graph. Its vectors are in embeddings().")
        graph, offsets = heterograph(self.entities, self.relations, self.triples), self.entities.offsets
        for name, start, end in zip(self.entities.types or graph.ntypes, offsets, offsets[1:], strict=False):
            rows = self.rows[start:end].astype(np.int64)
            own = vectors[rows]
            own[rows < 0] = 0
            graph.nodes[name].data.update(embedding=torch.from_numpy(own), row=torch.from_numpy(rows))
        return graph
