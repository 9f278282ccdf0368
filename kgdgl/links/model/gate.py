"""The gate: how much to trust the tables and the paths, for each query and candidate.

    score = a (tables − their typical answer's score) + b (paths − theirs) + c

a, b and c are sums of terms: for the relation, for the evidence that the tables have of the subject and of
the candidate, and for whether an edge joins the two already. Without a row at both ends, b takes over a.
A candidate that is not on the paths' shortlist has one term in place of all the candidate's.
"""

import functools
from collections.abc import Callable

import torch
from torch import Tensor, nn

from kgdgl.links.graph import LinkGraph

#: Evidence is a level of an entity's facts of the relation asked, and a level of its degree.
_FACT_LEVELS, _DEGREE_LEVELS = (0, 1, 3, 9), (1, 3, 9, 27, 81)
_FACTS, _DEGREES = len(_FACT_LEVELS) + 1, len(_DEGREE_LEVELS) + 1
NO_ROW = _FACTS * _DEGREES
LINKED = NO_ROW + 1  # added to the evidence of a candidate that an edge joins to the subject
UNLISTED = 2 * LINKED  # the evidence of any candidate with a row that the paths did not score

_START = 0.4, 0.6, -2.0
#: Each term's spread in a, b and c before any data is seen. The parameters are in these units.
_SPREADS = {
    "common": (0.5, 0.5, 3.0),
    "by_relation": (0.1, 0.1, 0.5),
    "by_facts": (0.2, 0.15, 1.0),
    "by_degree": (0.1, 0.1, 0.5),
    "by_subject_facts": (0.15, 0.15, 0.5),
    "by_subject_degree": (0.1, 0.1, 0.5),
    "linked": (0.2, 0.2, 1.5),
    "unlisted": (0.3, 0.0, 3.0),
    "new_candidate": (0.0, 0.2, 1.0),
    "new_subject": (0.0, 0.2, 1.0),
}
_LEAST_PATHS = 0.02  # so that a path which raises the path model's score raises the mixture's


class Gate(nn.Module):
    typical: Tensor

    def __init__(self, num_relations: int) -> None:
        super().__init__()
        rows = {"by_relation": 2 * num_relations, "by_facts": _FACTS, "by_degree": _DEGREES}
        rows |= {"by_subject_facts": _FACTS, "by_subject_degree": _DEGREES}
        self.terms = nn.ParameterDict({name: torch.zeros(rows.get(name, 1), 3) for name in _SPREADS})
        self.register_buffer("typical", torch.zeros(2))

    def forward(
        self, relations: Tensor, subjects: Tensor, candidates: Tensor, tables: Tensor, paths: Tensor
    ) -> Tensor:
        """relations, and the subjects' evidence: [Q]. The candidates' evidence, int64, and scores: [Q, C]."""
        a, b, c = (part.gather(1, candidates) for part in self.weights(relations, subjects))
        return a * tables + b * paths + c

    def weights(self, relations: Tensor, subjects: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """a, b and c for each query and each evidence of a candidate, [Q, UNLISTED + 1].

        c includes `typical`.
        """
        term = {name: self.terms[name] * self.typical.new_tensor(spread) for name, spread in _SPREADS.items()}
        level, is_new = subjects.clamp(max=NO_ROW - 1), (subjects == NO_ROW)[:, None, None]
        query = term["common"] + self.typical.new_tensor(_START) + term["by_relation"][relations]
        query = (
            query + term["by_subject_facts"][level // _DEGREES] + term["by_subject_degree"][level % _DEGREES]
        )
        with_row = query[:, None] + (term["by_facts"][:, None] + term["by_degree"]).flatten(0, 1)
        a, b, c = query.unbind(1)
        without = torch.stack([0 * a, b + a.clamp(min=0), c], dim=1) + term["new_candidate"]
        unlinked = torch.cat([with_row, without[:, None]], dim=1)
        alone = term["new_subject"] + self.typical.new_tensor((0.0, 1.0, _START[2]))
        every = torch.cat([unlinked, unlinked + term["linked"], query[:, None] + term["unlisted"]], dim=1)
        a, b, c = torch.where(is_new, alone, every).unbind(2)
        has_row = torch.arange(UNLISTED + 1, device=a.device) % LINKED != NO_ROW
        a, b = a.clamp(min=0) * has_row, b.clamp(min=_LEAST_PATHS)
        return a, b, c - a * self.typical[0] - b * self.typical[1]


class Evidence:
    """How much the tables were taught of each entity. rows: as `Taught.rows_of` gives them."""

    def __init__(self, taught: LinkGraph, rows: Tensor | None = None) -> None:
        self._taught, self._rows = taught, rows
        degrees = torch.bincount(taught.triples[:, ::2].flatten(), minlength=taught.num_entities)
        self._degrees = torch.bucketize(degrees, torch.tensor(_DEGREE_LEVELS)).to(taught.device, torch.uint8)
        #: Each entity's evidence as an answer to a relation, uint8 [N].
        self.answering: Callable[[int], Tensor] = functools.lru_cache(maxsize=64)(self._answering)

    @functools.cached_property
    def rowless(self) -> Tensor:
        """The entities that have no row."""
        return self._degrees[:0].long() if self._rows is None else (self._rows < 0).nonzero()[:, 0]

    def asking(self, relation: int) -> Tensor:
        """Each entity's evidence as the subject of a relation."""
        count = self._taught.num_relations
        return self.answering((relation + count) % (2 * count))

    def _answering(self, relation: int) -> Tensor:
        answers, counts = self._taught.edges(relation)[1].unique(return_counts=True)
        levels = self._degrees.clone()
        levels[answers] += _DEGREES * torch.bucketize(counts, counts.new_tensor(_FACT_LEVELS)).byte()
        return levels if self._rows is None else torch.where(self._rows >= 0, levels[self._rows], NO_ROW)
