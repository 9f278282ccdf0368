"""The CPU kernels that bench.layer_kernels and bench.sampling leave, beside stock torch and the bandwidth."""

from collections.abc import Iterator
from functools import partial

import torch

from bench import limits
from bench.gpu import kernel_row
from bench.gpu_kernels import (
    DIM,
    RELATIONS,
    Contest,
    K,
    attention_contests,
    by_reference,
    recommender_contests,
    score_contests,
    table_contests,
)
from bench.results import Row, report
from kgdgl.ops.activation import activated
from kgdgl.ops.known import Known
from kgdgl.ops.levels import Level
from kgdgl.ops.membership import are_known
from kgdgl.ops.shared_layers import shared_layers
from kgdgl.ops.sorting import sorted_ids
from kgdgl.ops.transposition import transposed

ROWS = 250_000
METHOD = """Float32, on tables of 250,000 rows and tiles of 8 million scores. Results are compared first. The
rate counts the bytes that the work must read and write, and the limit is a plain copy of as many bytes, up to
256 MiB. A kernel that only reads, or that finds rows in the cache, can pass it. The shared layer is bound
by arithmetic (35 operations a value, with tanh), and sorting and look-ups by the latency of the cache."""


def cpu_contests(rows: int) -> Iterator[Contest]:
    """The kernels whose references serve on a GPU, and the look-up of known ids."""
    matrix, ids = torch.randn(rows // 8, DIM), torch.randint(rows, (rows // 8,))
    traffic, slots = 2 * matrix.nbytes, torch.randint(RELATIONS, (2, 2048, K), dtype=torch.int32)
    weights, queries = torch.rand(RELATIONS, DIM), torch.randn(DIM, DIM) / DIM
    known = Known(
        torch.arange(2048) * 100, torch.arange(1, 2049) * 100, torch.arange(2048 * 100, dtype=torch.int32)
    )
    asked = torch.randint(100, (2048, DIM), dtype=torch.int32) * 2 + known.starts[:, None].int()

    level = Level(torch.arange(2048, dtype=torch.int32), *slots)
    layer = partial(shared_layers, matrix, torch.empty(0, DIM, DIM), matrix[:1], weights, queries, *level)
    yield Contest("shared layer, tanh and product", layer, by_reference(layer), 4 * 2048 * (K + 2) * DIM)
    yield Contest("tanh", partial(activated, matrix, torch.tanh), matrix.tanh, traffic)
    yield Contest("transposing", partial(transposed, matrix), matrix.T.contiguous, traffic)
    yield Contest("sorting ids", lambda: sorted_ids(ids)[1], lambda: ids.argsort(stable=True), 3 * ids.nbytes)
    look_up = partial(are_known, asked, known)
    yield Contest("known ids", look_up, by_reference(look_up), 5 * asked.numel() + known.values.nbytes)


def row(contest: Contest) -> Row:
    limit = limits.bandwidth(min(contest.bytes, limits.BEYOND_CACHE))
    figures = kernel_row(contest, torch.device("cpu"), limit)
    return {name: figure for name, figure in figures.items() if figure is not None}


def main() -> None:
    torch.manual_seed(0)
    families = attention_contests, recommender_contests, score_contests, table_contests, cpu_contests
    every = (each for family in families for each in family(ROWS))
    # The L1 distance is bound by arithmetic, and stands beside that limit in bench.layer_kernels.
    report("kernels", [row(each) for each in every if each.name != "L1 scores"], METHOD)


if __name__ == "__main__":
    main()
