"""Link queries, and the answers that a set of facts gives them."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from kgdgl.ops.known import Known


class Queries(NamedTuple):
    """(subject, relation, ?), each [queries]. A head query asks by the inverse relation, r + R."""

    subjects: Tensor
    relations: Tensor

    def of(self, rows: Tensor | slice) -> "Queries":
        """Some of the queries."""
        return Queries(self.subjects[rows], self.relations[rows])


def both_directions(triples: Tensor, num_relations: int) -> tuple[Queries, Tensor]:
    """The tail queries of `triples` [B, 3] and then their head queries, with the answers [2B]."""
    heads, relations, tails = triples.unbind(1)
    queries = Queries(torch.cat([heads, tails]), torch.cat([relations, relations + num_relations]))
    return queries, torch.cat([tails, heads])


def known_answers(facts: Tensor, queries: Queries, num_entities: int, num_relations: int) -> Known:
    """The answers among `facts` [E, 3], on the device of `queries`. Only facts that may answer are sorted."""
    subjects, relations = (part.cpu().numpy() for part in queries)
    asked = np.zeros(num_entities, dtype=bool)
    asked[subjects] = True
    places = asked.cumsum()

    def lowest_key(subject: np.ndarray, relation: np.ndarray) -> np.ndarray:
        return (places[subject] * (2 * num_relations) + relation) * num_entities

    table = facts.cpu().numpy()
    if len(subjects) == 1:  # comparing every cell is far quicker than looking up two columns
        table = table[np.unique(np.flatnonzero(table.ravel() == int(subjects[0])) // 3)]
    forward, backward = table[asked.take(table[:, 0])], table[asked.take(table[:, 2])]
    keys = np.concatenate(
        [
            lowest_key(forward[:, 0], forward[:, 1]) + forward[:, 2],
            lowest_key(backward[:, 2], backward[:, 1] + num_relations) + backward[:, 0],
        ]
    )
    keys.sort()
    keys = keys[np.diff(keys, prepend=-1) != 0]
    lowest = lowest_key(subjects, relations)
    parts = (
        keys.searchsorted(lowest),
        keys.searchsorted(lowest + num_entities),
        (keys % num_entities).astype(np.int32),
    )
    return Known(*(torch.from_numpy(part).to(queries.subjects.device) for part in parts))
