"""CompGCNConv on FB15k-237, forward and backward, beside edge-wise DGL layers and PyKEEN's layer.

KGDGL_DATA=... python -m bench.layers
"""

import functools
import json
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

import kgdgl
from bench.command import public_data
from bench.peers import MissingPeer, require_quick_dgl
from bench.pykeen_peer import PYKEEN
from bench.results import report
from kgdgl.benchmarks.timing import Timing, side_by_side
from kgdgl.graph import GraphIndex
from kgdgl.nn import CompGCNConv

IN_DIM, OUT_DIM = 100, 200
METHOD = (
    f"Forward and backward over all of FB15k-237's training graph, {IN_DIM} to {OUT_DIM} dimensions, "
    "float32, with batch norm and tanh. Outputs and gradients are compared first. The edge-wise layer "
    "applies W to each message, as DGL's CompGCN example does; the other DGL layer sums with built-in "
    "kernels and applies W once a node. PyKEEN counts degrees by direction, so there our layer takes those "
    "as edge weights."
)

Layer = Callable[[Tensor, Tensor], Tensor]


def fft_correlation(a: Tensor, b: Tensor) -> Tensor:
    return torch.fft.irfft(torch.fft.rfft(a).conj() * torch.fft.rfft(b), a.shape[-1])


PHI: dict[str, Layer] = {"sub": torch.sub, "mult": torch.mul, "corr": fft_correlation}


@functools.cache
def fb15k237() -> GraphIndex:
    kg = kgdgl.KnowledgeGraph.read(public_data("fb15k-237") / "train.txt")
    return GraphIndex.from_triples(torch.as_tensor(kg.triples), len(kg.entities), len(kg.relations))


def dgl_layer(conv: CompGCNConv, index: GraphIndex, edge_wise: bool) -> Layer:
    """`conv`'s equation and weights on DGL's message passing, with a homogeneous graph for each direction."""
    import dgl

    phi, scale = PHI[conv.composition], index.degrees.rsqrt()[:, None]
    halves = zip(*(ids.long().chunk(2) for ids in (index.source, index.target, index.relation)), strict=True)
    directions = [(dgl.graph((u, v), num_nodes=index.num_sources), u, r) for u, v, r in halves]

    def summed(graph: Any, sources: Tensor, nodes: Tensor, relations: Tensor, weight: Tensor) -> Tensor:
        if edge_wise:
            return dgl.ops.copy_e_sum(
                graph, phi(nodes.index_select(0, sources), relations) @ weight * scale[sources]
            )
        if conv.composition == "mult":
            return dgl.ops.u_mul_e_sum(graph, nodes * scale, relations) @ weight
        if conv.composition == "sub":
            return dgl.ops.u_sub_e_sum(graph, nodes * scale, relations * scale[sources]) @ weight
        return dgl.ops.copy_e_sum(graph, phi((nodes * scale).index_select(0, sources), relations)) @ weight

    def layer(nodes: Tensor, relations: Tensor) -> Tensor:
        out = phi(nodes, conv.self_relation) @ conv.weight_self
        for (graph, sources, kinds), weight in zip(
            directions, (conv.weight_out, conv.weight_in), strict=True
        ):
            out = out + scale * summed(graph, sources, nodes, relations.index_select(0, kinds), weight)
        assert conv.batch_norm
        return conv.batch_norm(out).tanh()

    return layer


def pykeen_layer(conv: CompGCNConv, index: GraphIndex) -> Layer:
    """PyKEEN's layer with `conv`'s weights. It averages its three terms, and puts each inverse at 2r + 1."""
    from pykeen.nn.representation import CompGCNLayer

    name = {"sub": "subtraction", "mult": "multiplication", "corr": "circularcorrelation"}[conv.composition]
    theirs = CompGCNLayer(IN_DIM, OUT_DIM, composition=name, activation="tanh")
    theirs.w_fwd.data, theirs.w_bwd.data = 3 * conv.weight_out.data, 3 * conv.weight_in.data
    theirs.w_loop.data, theirs.self_loop.data = 3 * conv.weight_self.data, conv.self_relation.data[None]
    heads, tails, kinds = (
        ids[: index.num_edges].long() for ids in (index.source, index.target, index.relation)
    )
    ends = torch.stack([heads, tails])
    return lambda nodes, relations: theirs(
        nodes, torch.stack(relations.chunk(2), 1).flatten(0, 1), ends, kinds
    )[0]


def compared(conv: CompGCNConv, rivals: dict[str, Layer], weights: Tensor | None = None) -> dict[str, Timing]:
    """The times of our layer and its rivals, once they are seen to agree."""
    index = fb15k237()
    inputs = [
        torch.randn(rows, IN_DIM).mul(0.3).requires_grad_()
        for rows in (index.num_sources, 2 * index.num_relations)
    ]
    grad = torch.randn(index.num_targets, OUT_DIM)

    def step(layer: Layer) -> list[Tensor]:
        for tensor in *inputs, *conv.parameters():
            tensor.grad = None
        out = layer(*inputs)
        out.backward(grad)
        return [out.detach(), *(tensor.grad for tensor in inputs if tensor.grad is not None)]

    layers = {
        "kgdgl": lambda nodes, relations: conv(index, nodes, relations, edge_weight=weights)[0],
        **rivals,
    }
    ours, *others = (step(layer) for layer in layers.values())
    for name, results in zip(rivals, others, strict=True):
        if any((a - b).norm() > 1e-3 * b.norm() for a, b in zip(ours, results, strict=True)):
            raise AssertionError(f"{name} computes something else for {conv.composition}")
    steps = {name: functools.partial(step, layer) for name, layer in layers.items()}
    return side_by_side(steps, seconds=1, rounds=3, warm_up=0)


def beside_dgl(composition: str) -> dict[str, Timing]:
    conv, index = CompGCNConv(IN_DIM, OUT_DIM, composition), fb15k237()
    rivals = {
        "DGL, edge-wise": dgl_layer(conv, index, True),
        "DGL, W after the sum": dgl_layer(conv, index, False),
    }
    return compared(conv, rivals)


def beside_pykeen(composition: str) -> dict[str, Timing]:
    conv, index = CompGCNConv(IN_DIM, OUT_DIM, composition, norm="none"), fb15k237()
    heads, tails = index.source.long().chunk(2)
    weights = (heads.bincount()[heads] * tails.bincount()[tails]).rsqrt()
    return compared(conv, {"PyKEEN": pykeen_layer(conv, index)}, weights)


def rows_of(composition: str, times: dict[str, Timing]) -> list[dict[str, Any]]:
    ours = times.pop("kgdgl")
    return [
        {
            "Composition": composition,
            "Beside": name,
            "Theirs": time,
            "kgdgl": ours,
            "Ratio": time.median / ours.median,
        }
        for name, time in times.items()
    ]


def main() -> None:
    require_quick_dgl()
    rows = [row for composition in PHI for row in rows_of(composition, beside_dgl(composition))]
    try:
        for composition, samples in PYKEEN.run("bench.layers", "pykeen").items():
            rows += rows_of(composition, {name: Timing(times) for name, times in samples.items()})
    except MissingPeer as why:
        rows.append({"Beside": str(why)})
    report("layers", rows, METHOD)


if __name__ == "__main__":
    if sys.argv[1:] == ["pykeen"]:
        print(json.dumps({name: beside_pykeen(name) for name in PHI}, default=lambda timing: timing.samples))
    else:
        main()
