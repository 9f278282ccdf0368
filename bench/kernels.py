"""The attention, loss, ranking, top-k and table kernels on the CPU, beside stock torch and the bandwidth."""

import torch

from bench import limits
from bench.gpu import kernel_row
from bench.gpu_kernels import Contest, attention_contests, score_contests, table_contests
from bench.results import Row, report

ROWS = 250_000
METHOD = """Float32, on tables of 250,000 rows and tiles of 8 million scores. Results are compared first. The
rate counts the bytes that the work must read and write, and the limit is a plain copy of as many bytes, up to
256 MiB. A kernel that only reads, or that finds rows in the cache, can pass it."""


def row(contest: Contest) -> Row:
    limit = limits.bandwidth(min(contest.bytes, limits.BEYOND_CACHE))
    figures = kernel_row(contest, torch.device("cpu"), limit)
    return {name: figure for name, figure in figures.items() if figure is not None}


def main() -> None:
    torch.manual_seed(0)
    every = (each for family in (attention_contests, score_contests, table_contests) for each in family(ROWS))
    # The L1 distance is bound by arithmetic, and stands beside that limit in bench.layer_kernels.
    report("kernels", [row(each) for each in every if each.name != "L1 scores"], METHOD)


if __name__ == "__main__":
    main()
