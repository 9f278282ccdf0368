"""GraphBolt's side of the mini-batch benchmark. It runs in an environment of its own, under torch 2.2.1.

The calls are those that `dgl.graphbolt.NeighborSampler` makes for each layer, without its data pipes.
"""

import functools
import json
import sys

import torch
from dgl import graphbolt

from kgdgl.benchmarks.timing import in_turn, side_by_side


def mini_batch(graph, fanouts: list[int], nodes: torch.Tensor) -> list[int]:
    """Sample each layer, and compact them if there are several. Returns their numbers of edges."""
    sizes = []
    for fanout in fanouts:
        sampled = graph.sample_neighbors(nodes, torch.tensor([fanout])).sampled_csc
        if len(fanouts) > 1:
            nodes, sampled = graphbolt.unique_and_compact_csc_formats(sampled, nodes)
        sizes.append(len(sampled.indices))
    return sizes


def main(path: str, seconds: str) -> None:
    work = torch.load(path, weights_only=True)
    timings = []
    graphs = {
        dtype: graphbolt.fused_csc_sampling_graph(work["offsets"], work["sources"].to(dtype))
        for dtype in (torch.int32, torch.int64)
    }
    for fanouts, batches in work["cases"]:
        rivals = {
            str(dtype): in_turn(functools.partial(mini_batch, graph, fanouts), list(batches.to(dtype)))
            for dtype, graph in graphs.items()
        }
        best = min(side_by_side(rivals, float(seconds)).values(), key=lambda timing: timing.median)
        timings.append(
            {"samples": best.samples, "edges": mini_batch(graphs[torch.int64], fanouts, batches[0])}
        )
    print(json.dumps(timings))


if __name__ == "__main__":
    main(*sys.argv[1:])
