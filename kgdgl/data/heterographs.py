"""Triples as a DGL heterograph. DGL and torch load only here, on first use."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from kgdgl.data.numbering import keys
from kgdgl.data.triples import UNTYPED
from kgdgl.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    import dgl


def heterograph(
    entities: Vocabulary, relations: Vocabulary, triples: np.ndarray, edgeless: Sequence[Sequence[int]] = ()
) -> "dgl.DGLGraph":
    """One edge type for each relation and pair of types, cut from one sort of the triples.

    edgeless: further edge types, as the ids of a head type, a relation and a tail type.
    """
    import dgl
    import torch

    types, offsets = entities.types or (UNTYPED,), entities.offsets
    type_ids = np.zeros(len(entities), np.int32) if entities.type_ids is None else entities.type_ids
    sizes = len(types), len(relations), len(types)
    kinds = keys([type_ids[triples[:, 0]], triples[:, 1], type_ids[triples[:, 2]]], sizes)
    kinds = kinds.astype(np.min_scalar_type(kinds.max()))  # numpy sorts 16-bit keys by radix
    order = np.argsort(kinds, kind="stable")

    def name(head: Any, relation: Any, tail: Any) -> tuple[str, str, str]:
        return types[head], relations.names[relation].as_py(), types[tail]

    edges: dict[tuple[str, str, str], Any] = {name(*kind): ([], []) for kind in edgeless}
    for rows in np.split(order, np.flatnonzero(np.diff(kinds[order])) + 1):
        head, relation, tail = np.unravel_index(kinds[rows[0]], sizes)
        ends = triples[rows, 0] - offsets[head], triples[rows, 2] - offsets[tail]
        edges[name(head, relation, tail)] = tuple(map(torch.from_numpy, ends))
    return dgl.heterograph(edges, dict(zip(types, np.diff(offsets).tolist(), strict=True)))
