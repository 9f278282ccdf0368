"""Correlation, the L1 distance and compose-and-aggregate, beside stock torch and the machine's limits.

KGDGL_DATA=... python -m bench.layer_kernels
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from bench import limits
from bench.layers import fb15k237, fft_correlation
from bench.results import report
from kgdgl.benchmarks.timing import side_by_side
from kgdgl.ops import circular_correlation
from kgdgl.ops.composition import Composition, compose_aggregate
from kgdgl.ops.l1_distance import l1_scores

ROWS = 8192
METHOD = (
    "Forward and backward, float32. Correlation reads two rows and writes one, three times, and its limit "
    "is a copy of as many bytes. The L1 distance counts 7 operations a term against the FLOP/s of a matrix "
    "product, whose instructions do 2 each. Compose-and-aggregate gathers four node rows a message (three "
    "for a difference) over its three passes on FB15k-237; its limit is `embedding_bag` on a table of the "
    "nodes' size."
)


def both_passes(function: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor) -> list[Tensor]:
    out = function(*inputs)
    return [out, *torch.autograd.grad(out, inputs, grad)]


def beside_torch(
    ours: Callable[..., Tensor], theirs: Callable[..., Tensor], shapes: Sequence[tuple[int, int]]
) -> dict[str, Any]:
    """shapes: those of the two inputs, and the output's."""
    *inputs, grad = (torch.randn(shape, requires_grad=True) for shape in shapes)
    steps = {
        name: partial(both_passes, f, inputs, grad.detach())
        for name, f in (("kgdgl", ours), ("torch", theirs))
    }
    torch.testing.assert_close(steps["kgdgl"](), steps["torch"](), atol=1e-3, rtol=1e-4)
    times = side_by_side(steps, seconds=0.3, rounds=3)
    return {**times, "Ratio": times["torch"].median / times["kgdgl"].median}


def against(rate: float, limit: float, unit: str) -> dict[str, str]:
    return {"Rate": f"{rate / 1e9:,.0f} {unit}", "Limit": f"{limit / 1e9:,.0f} {unit}"}


def correlation_row(dim: int) -> dict[str, Any]:
    row = beside_torch(circular_correlation, fft_correlation, [(ROWS, dim)] * 3)
    size = 4 * ROWS * dim
    speed = against(9 * size / row["kgdgl"].median, limits.bandwidth(6 * size), "GB/s")
    return {"Kernel": f"Correlation, {ROWS} × {dim}, beside torch.fft", **row, **speed}


def l1_row(batch: int = 512, count: int = 1024, dim: int = 256) -> dict[str, Any]:
    shapes = (batch, dim), (count, dim), (batch, count)
    row = beside_torch(l1_scores, lambda a, b: -torch.cdist(a, b, p=1), shapes)
    speed = against(7 * batch * count * dim / row["kgdgl"].median, limits.flops(), "GFLOP/s")
    return {"Kernel": f"L1 distance, {batch} × {count} × {dim}, beside torch.cdist", **row, **speed}


def aggregation_row(composition: Composition, dim: int = 128) -> dict[str, Any]:
    index = fb15k237()
    inputs = [
        torch.randn(rows, dim, requires_grad=True) for rows in (index.num_sources, 2 * index.num_relations)
    ]
    kernel = partial(compose_aggregate, index, weights=torch.rand(len(index.source)), composition=composition)
    time = side_by_side({"": partial(both_passes, kernel, inputs, torch.randn(2 * index.num_targets, dim))})[
        ""
    ]
    gathered = (3 if composition == Composition.DIFFERENCE else 4) * len(index.source) * 4 * dim
    limit = limits.random_access(inputs[0].nbytes, 4 * dim) * 4 * dim
    name = f"Compose and aggregate, {composition.name.lower()}, d = {dim}"
    return {"Kernel": name, "kgdgl": time, **against(gathered / time.median, limit, "GB/s")}


def main() -> None:
    rows = [correlation_row(dim) for dim in (32, 64, 100, 101, 128, 200, 256, 512)]
    forward = Composition.DIFFERENCE, Composition.PRODUCT, Composition.CORRELATION
    report("layer_kernels", [*rows, l1_row(), *map(aggregation_row, forward)], METHOD)


if __name__ == "__main__":
    main()
