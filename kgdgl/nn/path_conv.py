"""CompGCN's layers conditioned on a query, after NBFNet (Zhu et al., NeurIPS 2021)."""

import torch
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.graph import Graph, from_edge_index, index_of
from kgdgl.nn.path_layers import PathLayers
from kgdgl.ops.adjacency import PathQueries
from kgdgl.ops.checks import check_ids
from kgdgl.ops.path_counts import hiding
from kgdgl.ops.path_reference import WIDTH, PathLimits
from kgdgl.ops.paths import path_values
from kgdgl.sampling.seeds import first_seed

_LARGEST = 1 << 24


class PathConv(PathLayers):
    """For queries (subject, relation, ?), a summary of the paths from the subject to each candidate.

    The subject's state starts from the query's relation and all others from zero, so no weight belongs to a
    node. Each layer sends h_u ⊙ w(q, r) along the edges and their inverses; `ops.path_reference` has the
    rest. A layer sends at most `budget` messages, and in the last a candidate reads at most `fan_in` edges.

    >>> import dgl
    >>> graph = dgl.heterograph({("n", "genre", "n"): ([0, 1], [2, 2]), ("n", "sequel", "n"): ([0], [1])})
    >>> conv = PathConv(num_relations=2, layers=3)
    >>> conv(graph, subjects=torch.tensor([0, 1]), relations=torch.tensor([1, 3])).shape
    torch.Size([2, 3, 32])
    """

    out_dim = WIDTH

    def __init__(self, num_relations: int, layers: int = 3, budget: int = 2048, fan_in: int = 1024) -> None:
        sizes = {"num_relations": num_relations, "layers": layers, "budget": budget, "fan_in": fan_in}
        for name, size in sizes.items():
            if not (isinstance(size, int) and 1 <= size <= _LARGEST):
                raise InputError(f"{name} must be a whole number from 1 to {_LARGEST:,}, not {size!r}.")
        super().__init__(num_relations, layers, head=False)
        self.budget, self.fan_in = budget, fan_in

    def forward(
        self,
        graph: Graph | Tensor,
        subjects: Tensor,
        relations: Tensor,
        candidates: Tensor | None = None,
        *,
        etypes: Tensor | None = None,
        num_nodes: int | None = None,
        hide: Tensor | None = None,
        hide_pairs: bool = False,
        seed: int | None = None,
    ) -> Tensor:
        """The states of `candidates`, [C] or [queries, C] or else all nodes, as [queries, C, 32].

        subjects, relations, hide: [queries]; relation r + R asks for the head of r. A query does not see its
        fact (subject, relation, hide), or with `hide_pairs` any edge between those two nodes.
        num_nodes: for an `edge_index` whose last nodes have no edges.
        """
        device = self.common.device
        if isinstance(graph, Tensor):
            graph = from_edge_index(
                graph, etypes, num_nodes, 1 if etypes is None else self.num_relations, device
            )
        elif num_nodes is not None:
            raise InputError("num_nodes is for an edge_index. A graph knows its own.")
        index = index_of(graph, etypes, self.num_relations, device, compare=True)
        if index.is_block:
            raise InputError("PathConv takes a whole graph, not a block: it draws its own samples.")
        nodes, size = index.num_targets, 2 * self.num_relations
        subjects = _ids(subjects, "Subject", nodes, None, device)
        queries = PathQueries(
            index.adjacency, subjects, _ids(relations, "Relation", size, len(subjects), device)
        )
        if hide is not None:
            answers = _ids(hide, "Hidden node", nodes, len(subjects), device)
            queries, _ = hiding(queries, answers, torch.full_like(answers, hide_pairs), size)
        columns = torch.arange(nodes, device=device) if candidates is None else torch.as_tensor(candidates)
        if columns.dim() == 0 or columns.shape[:-1] not in ((), subjects.shape):
            raise InputError(f"candidates must be [C] or [{len(subjects)}, C], not {list(columns.shape)}.")
        columns = _ids(columns.flatten(), "Candidate", nodes, None, device).view(
            torch.atleast_2d(columns).shape
        )
        limits = PathLimits(self.budget, self.fan_in, first_seed(seed if self.training else seed or 0))
        return path_values(queries, columns, self.weights(queries.relations), limits)


def _ids(values: Tensor, what: str, limit: int, count: int | None, device: torch.device) -> Tensor:
    ids = torch.as_tensor(values)
    if ids.dim() != 1 or count not in (None, len(ids)):
        raise InputError(f"{what} ids must be a vector with one for each query, not {list(ids.shape)}.")
    check_ids(ids, limit, what)
    return ids.to(device, torch.int32).contiguous()
