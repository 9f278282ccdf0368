"""Our samplers beside DGL's, on the same graph and the same seeds."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

import dgl
import torch
from torch import Tensor

from kgdgl.benchmarks.timing import Timing, in_turn, side_by_side
from kgdgl.sampling import FixedNeighborSampler, sample_fixed
from kgdgl.sampling.limits import check_fanout, check_field

REPLACING = "DGL, K draws"  # without replacement, DGL draws fewer than K where the degree is below K
_EDGE_TYPES = 4  # that the relations are dealt out to, for a fan-out by relation
_BATCHES = 16  # taken in turn, so that a call does not find its edges in the cache


@dataclass(frozen=True)
class Case:
    """One measurement. One hop is a plain sample; more make a mini-batch of compacted blocks.

    kind: "uniform"; "weighted", by a random weight for each edge; or "by-relation", where the edge types of
    a heterograph share out the fan-out.
    """

    fanout: int
    hops: int
    batch_size: int
    threads: int
    kind: str = "uniform"

    def __post_init__(self) -> None:
        check_field(self.fanout, self.hops)
        check_fanout(self.fanout, self.batch_size)


def generated_triples(skewed: bool, nodes: int = 10**6) -> Tensor:
    """20 random edges to a node, of 200 relations. If skewed, degree goes as rank to the power -2/3."""
    edges = 20 * nodes
    generator = torch.Generator().manual_seed(0)
    ranks = torch.rand(2, edges, generator=generator).pow_(3 if skewed else 1).mul_(nodes).int()
    heads, tails = torch.randperm(nodes, generator=generator, dtype=torch.int32)[ranks.clamp_(max=nodes - 1)]
    return torch.stack(
        [heads, torch.randint(200, (edges,), generator=generator, dtype=torch.int32), tails], 1
    )


class _Setting(NamedTuple):
    """What both sides are given."""

    graph: dgl.DGLGraph
    fanout: Any
    etypes: Tensor | None = None
    prob: str | None = None


class SamplingBenchmark:
    """A graph, indexed by both sides before any timing. triples: [E, 3], as head, relation, tail."""

    def __init__(self, triples: Tensor) -> None:
        heads, self.etypes, tails = triples.T.long().contiguous()
        self.graph = dgl.graph((heads, tails))
        self.graph.in_degrees()  # builds the CSC form

    def __str__(self) -> str:
        return f"{self.graph.num_nodes():,} nodes and {self.graph.num_edges():,} edges"

    def batches(self, case: Case) -> list[Tensor]:
        """Random seed nodes. They repeat only in a plain sample of more than the graph has."""
        count, generator = self.graph.num_nodes(), torch.Generator().manual_seed(1)
        size = case.batch_size if case.hops == 1 else min(case.batch_size, count)
        order = torch.randperm(count, generator=generator)
        return list(order[torch.arange(_BATCHES * size) % count].view(_BATCHES, size))

    def measure(self, case: Case, seconds: float) -> dict[str, Timing]:
        """The times of "kgdgl" and "DGL", each given about `seconds`."""
        batches = self.batches(case)
        with thread_count(case.threads):
            if not _draw_alike(self._setting(case), batches[0][:1000].unique()):
                raise RuntimeError(f"kgdgl and DGL do not draw alike in {case}.")
            rivals = self.rivals(case)
            return side_by_side({name: in_turn(sample, batches) for name, sample in rivals.items()}, seconds)

    def rivals(self, case: Case) -> dict[str, Callable[[Tensor], object]]:
        """Each side's sampler, as a function of the seed nodes."""
        graph, k, etypes, prob = self._setting(case)
        if case.hops > 1:
            ours = FixedNeighborSampler([k] * case.hops, "in", etypes=etypes, prob=prob)
            theirs = dgl.dataloading.NeighborSampler([k] * case.hops, prob=prob)
            return {
                "kgdgl": functools.partial(ours.sample, graph),
                "DGL": functools.partial(theirs.sample, graph),
            }
        plain = functools.partial(
            dgl.sampling.sample_neighbors, prob=prob, copy_ndata=False, copy_edata=False
        )
        return {
            "kgdgl": lambda nodes: sample_fixed(graph, nodes, k, etypes=etypes, prob=prob),
            "DGL": lambda nodes: plain(graph, nodes, k),
            REPLACING: lambda nodes: plain(graph, nodes, k, replace=True),
        }

    def _setting(self, case: Case) -> _Setting:
        if case.kind == "by-relation":
            return _Setting(self._typed, dict.fromkeys(self._typed.etypes, -(-case.fanout // _EDGE_TYPES)))
        if case.kind == "weighted":
            return _Setting(self._weighted, case.fanout, self.etypes, "weight")
        return _Setting(self.graph, case.fanout, self.etypes)

    @functools.cached_property
    def _weighted(self) -> dgl.DGLGraph:
        graph = self.graph.local_var()
        graph.edata["weight"] = 1 - torch.rand(graph.num_edges(), generator=torch.Generator().manual_seed(2))
        return graph

    @functools.cached_property
    def _typed(self) -> dgl.DGLGraph:
        ends, kinds = torch.stack(self.graph.edges()), self.etypes % _EDGE_TYPES
        parts = {("node", f"r{kind}", "node"): tuple(ends[:, kinds == kind]) for kind in range(_EDGE_TYPES)}
        return dgl.heterograph(parts, {"node": self.graph.num_nodes()})


def _draw_alike(setting: _Setting, nodes: Tensor) -> bool:
    """Whether both sides draw as many edges of each type for each of the sorted `nodes`."""
    graph, k, etypes, prob = setting
    (ours,) = FixedNeighborSampler([k], "in", etypes=etypes, prob=prob).sample(graph, nodes)[2]
    theirs = dgl.sampling.sample_neighbors(graph, nodes, k, prob=prob)
    return all(
        torch.equal(nodes[ours.edges(etype=name)[1]], theirs.edges(etype=name)[1].sort().values)
        for name in graph.etypes
    )


def row_of(case: Case, times: dict[str, Timing]) -> dict[str, Any]:
    """A measurement as a table's row. The spread is the larger of the two sides'."""
    ours, theirs = times["kgdgl"], times["DGL"]
    return {
        **asdict(case),
        "kgdgl_ms": 1e3 * ours.median,
        "dgl_ms": 1e3 * theirs.median,
        "ratio": theirs.median / ours.median,
        "spread": max(ours.spread, theirs.spread),
    }


@contextlib.contextmanager
def thread_count(threads: int) -> Iterator[None]:
    """Run torch and DGL on that many threads."""
    before = torch.get_num_threads(), dgl.utils.get_num_threads()
    torch.set_num_threads(threads)
    dgl.utils.set_num_threads(threads)
    try:
        yield
    finally:
        torch.set_num_threads(before[0])
        dgl.utils.set_num_threads(before[1])
