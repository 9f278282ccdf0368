"""Sampling beside DGL and GraphBolt, on a uniform graph, a skewed one and FB15k-237 (from KGDGL_DATA)."""

import argparse
import functools
import math
import tempfile

import torch
from torch import Tensor

from bench import limits
from bench.command import public_data
from bench.peers import MissingPeer, Peer, require_quick_dgl
from bench.results import WORK, report
from kgdgl.benchmarks.plot import Results, plot_sampling
from kgdgl.benchmarks.sampling import REPLACING, Case, SamplingBenchmark, generated_triples
from kgdgl.benchmarks.timing import Timing, in_turn, side_by_side
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.graph import GraphIndex, index_of
from kgdgl.sampling import sample_blocks

GRAPHBOLT = Peer(
    "graphbolt",
    (
        "torch==2.2.1",
        "dgl==2.1.0",
        "torchdata==0.7.1",
        "numpy<2",
        "pandas",
        "pydantic",
        "pyyaml",
        "packaging",
        "setuptools",
    ),
    shares_packages=False,
)
OWN_BLOCKS = "kgdgl, own blocks"
PLAIN = """`sample_fixed` beside `dgl.sampling.sample_neighbors` without feature copies, on the in-edges of
one homogeneous int64 graph. We draw K for every node. "DGL" draws at most the node's degree, and
"DGL, K draws" is `replace=True`.
Medians of interleaved calls after a warm-up, ± half the interquartile range.
The limit is the time to write the output and to read the cache lines that a sample touches, at the
bandwidth measured on an array of the index's size."""
OTHERS = """As the other two tables, by random weights in (0, 1] and with K / 4 for each of four edge types.
One hop is `sample_fixed` beside `sample_neighbors`, and two are the two samplers of DGL blocks."""
BATCHES = """Two hops with compaction. `FixedNeighborSampler` and DGL's `NeighborSampler` give DGL blocks.
`sample_blocks` and GraphBolt give their own forms; GraphBolt runs next, in its own process, under
torch 2.2.1, with the quicker of int32 and int64 ids. Medians, ± half the interquartile range."""


def fb15k237() -> Tensor:
    return torch.tensor(KnowledgeGraph.read(public_data("fb15k-237")).triples)


GRAPHS = {
    "uniform": lambda: generated_triples(skewed=False),
    "skewed": lambda: generated_triples(skewed=True),
    "FB15k-237": fb15k237,
}


def plain_row(benchmark: SamplingBenchmark, case: Case, times: dict[str, Timing]) -> dict:
    degrees = benchmark.graph.in_degrees(benchmark.batches(case)[0])
    lines = int((1 + (1 + degrees // 8).minimum(degrees).clamp(max=case.fanout)).sum())  # offsets, messages
    size = min(limits.BEYOND_CACHE, 1 << (16 * benchmark.graph.num_edges()).bit_length())
    drawn, seconds = case.batch_size * case.fanout, times["kgdgl"].median
    return {
        **compared(case, times, "kgdgl", "DGL"),
        **compared(case, times, "kgdgl", REPLACING),
        "M draws/s": drawn / seconds / 1e6,
        "Share of limit": f"{(16 * drawn + 64 * lines) / limits.bandwidth(size) / seconds:.0%}",
    }


def compared(case: Case, times: dict[str, Timing], ours: str, peer: str) -> dict:
    ratio = times[peer].median / times[ours].median
    return {
        "Seeds": case.batch_size,
        "K": case.fanout,
        ours: times[ours],
        peer: times[peer],
        f"{peer} ratio": ratio,
    }


def beside_graphbolt(benchmark: SamplingBenchmark, cases: list[Case], seconds: float) -> Results:
    index = index_of(benchmark.graph, benchmark.etypes)
    offsets, sources, _ = benchmark.graph.adj_tensors("csc")
    work = [([case.fanout] * case.hops, torch.stack(benchmark.batches(case))) for case in cases]
    with tempfile.NamedTemporaryFile() as file:
        torch.save({"offsets": offsets, "sources": sources, "cases": work}, file.name)
        theirs = GRAPHBOLT.run("bench.graphbolt_peer", file.name, seconds)
    return {
        case: {
            OWN_BLOCKS: own_blocks(index, *job, peer["edges"], seconds),
            "GraphBolt": Timing(peer["samples"]),
        }
        for case, job, peer in zip(cases, work, theirs, strict=True)
    }


def own_blocks(
    index: GraphIndex, fanouts: list[int], batches: Tensor, edges: list[int], seconds: float
) -> Timing:
    """Our time, once the first hop is seen to have the peer's `edges` and the second about as many."""
    sample = functools.partial(sample_blocks, index, fanouts=fanouts, direction="in")
    ours = [len(block.source) for block in reversed(sample(batches[0])[1])]
    if ours[0] != edges[0] or not math.isclose(ours[-1], edges[-1], rel_tol=0.1):
        raise RuntimeError(f"GraphBolt drew {edges} edges, and kgdgl {ours}.")
    return side_by_side({"": in_turn(sample, list(batches))}, seconds)[""]


def batch_rows(
    benchmark: SamplingBenchmark, results: dict[Case, dict[str, Timing]], seconds: float, dgl_alone: bool
) -> list[dict]:
    rows = {case: compared(case, times, "kgdgl", "DGL") for case, times in results.items()}
    if dgl_alone:
        return list(rows.values())
    try:
        for case, times in beside_graphbolt(benchmark, list(results), seconds).items():
            results[case].update(times)
            rows[case].update(compared(case, results[case], OWN_BLOCKS, "GraphBolt"))
    except MissingPeer as why:
        return [{**row, "GraphBolt": str(why)} for row in rows.values()]
    return list(rows.values())


def ranges(rows: list[dict]) -> list[dict]:
    """The table of docs/sampling.md: the least and the greatest ratio over K."""
    ratios: dict[tuple, dict[str, list[float]]] = {}
    for row in rows:
        line = ratios.setdefault((row["Kind"], row["Hops"], row["Seeds"]), {})
        line.setdefault(row["Graph"], []).append(row["DGL ratio"])
    return [
        {"Kind": kind, "Hops": hops, "Seeds": seeds} | {graph: _range(found) for graph, found in line.items()}
        for (kind, hops, seeds), line in ratios.items()
    ]


def _range(ratios: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{ratio:.1f}" for ratio in (min(ratios), max(ratios))))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=0.15, help="for each side of each row")
    parser.add_argument("--graphs", nargs="+", choices=GRAPHS, default=list(GRAPHS))
    parser.add_argument("--no-graphbolt", action="store_true", help="it needs a torch of its own")
    args = parser.parse_args()
    seconds, threads = args.seconds, torch.get_num_threads()
    require_quick_dgl()
    plain_cases = [Case(k, 1, size, threads) for size in (1000, 10_000, 100_000) for k in (4, 8, 16, 32)]
    batch_cases = [Case(k, 2, size, threads) for size in (1000, 10_000) for k in (8, 16)]
    other_cases = [
        Case(k, hops, size, threads, kind)
        for kind in ("weighted", "by-relation")
        for hops, ks in ((1, (4, 8, 16, 32)), (2, (8,)))
        for size in (1000, 10_000)
        for k in ks
    ]
    plain, batches, others = [], [], []
    WORK.mkdir(exist_ok=True)
    for name in args.graphs:
        benchmark = SamplingBenchmark(GRAPHS[name]())
        one, two = (
            {case: benchmark.measure(case, seconds) for case in cases} for cases in (plain_cases, batch_cases)
        )
        plain += [{"Graph": name, **plain_row(benchmark, case, times)} for case, times in one.items()]
        batches += [{"Graph": name, **row} for row in batch_rows(benchmark, two, seconds, args.no_graphbolt)]
        for case in other_cases:
            row = compared(case, benchmark.measure(case, seconds), "kgdgl", "DGL")
            others.append({"Graph": name, "Kind": case.kind, "Hops": case.hops, **row})
        plot_sampling(one | two, f"{name}: {benchmark}", WORK / f"sampling-{name}.png")
    report("sampling", plain, PLAIN)
    report("mini-batches", batches, BATCHES)
    report("weighted-and-by-relation", others, OTHERS)
    uniform = [
        {"Kind": "uniform", "Hops": hops, **row} for hops, rows in ((1, plain), (2, batches)) for row in rows
    ]
    report("sampling-ranges", ranges(uniform + others), "DGL's time over ours, from the tables above.")


if __name__ == "__main__":
    main()
