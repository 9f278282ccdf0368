"""Our samplers beside DGL's, on the same homogeneous graph and the same seeds."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass

import dgl
import torch
from torch import Tensor

from kgdgl.benchmarks.timing import Timing, in_turn, side_by_side
from kgdgl.sampling import FixedNeighborSampler, sample_fixed
from kgdgl.sampling.limits import check_fanout, check_field

REPLACING = "DGL, K draws"  # without replacement, DGL draws fewer than K where the degree is below K
_BATCHES = 16  # taken in turn, so that a call does not find its edges in the cache


@dataclass(frozen=True)
class Case:
    """One measurement. One hop is a plain sample; more make a mini-batch of compacted blocks."""

    fanout: int
    hops: int
    batch_size: int
    threads: int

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
            self._check_alike(case, batches[0])
            rivals = self._plain(case) if case.hops == 1 else self._loaders([case.fanout] * case.hops)
            return side_by_side({name: in_turn(sample, batches) for name, sample in rivals.items()}, seconds)

    def _plain(self, case: Case) -> dict[str, Callable[[Tensor], object]]:
        theirs = functools.partial(dgl.sampling.sample_neighbors, copy_ndata=False, copy_edata=False)
        return {
            "kgdgl": lambda nodes: sample_fixed(self.graph, nodes, case.fanout, etypes=self.etypes),
            "DGL": lambda nodes: theirs(self.graph, nodes, case.fanout),
            REPLACING: lambda nodes: theirs(self.graph, nodes, case.fanout, replace=True),
        }

    def _loaders(self, fanouts: list[int]) -> dict[str, Callable[[Tensor], object]]:
        ours = FixedNeighborSampler(fanouts, "in", etypes=self.etypes)
        theirs = dgl.dataloading.NeighborSampler(fanouts)
        return {
            "kgdgl": functools.partial(ours.sample, self.graph),
            "DGL": functools.partial(theirs.sample, self.graph),
        }

    def _check_alike(self, case: Case, nodes: Tensor) -> None:
        """Raise unless both sides draw as many edges for each node."""
        ours = FixedNeighborSampler([case.fanout], "in", etypes=self.etypes)
        nodes = nodes[:1000].unique()
        theirs = dgl.sampling.sample_neighbors(self.graph, nodes, case.fanout).edges()[1]
        drawn = nodes[ours.sample(self.graph, nodes)[2][0].edges()[1]]
        if not torch.equal(drawn, theirs.sort().values):
            raise RuntimeError(f"kgdgl and DGL do not draw alike in {case}.")


def row_of(case: Case, times: dict[str, Timing]) -> dict[str, float]:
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
