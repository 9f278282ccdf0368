"""What this machine can do at best, on torch's thread count, to set beside a kernel's figure."""

import functools
from collections.abc import Callable

import torch

from bench.results import report
from kgdgl.benchmarks.timing import side_by_side
from kgdgl.ops.products import product

BEYOND_CACHE = 2**28  # bytes


@functools.cache
def bandwidth(size: int = BEYOND_CACHE) -> float:
    """Bytes a second, read plus written, in a copy between two arrays of `size` bytes in all."""
    source, target = torch.ones(2, size // 8).unbind()
    return size / _quickest(lambda: target.copy_(source))


@functools.cache
def random_access(size: int = BEYOND_CACHE, width: int = 8) -> float:
    """Independent reads a second, of `width` bytes each, from random places in a table of `size` bytes."""
    table = torch.ones(size // width, width // 4)
    ids = torch.randint(len(table), (2**20,))
    if width == 8:
        words, out = table.view(torch.int64).flatten(), torch.empty_like(ids)
        return len(ids) / _quickest(lambda: torch.gather(words, 0, ids, out=out))
    # Summing bags of rows writes almost nothing, so only the reads count.
    return len(ids) / _quickest(
        lambda: torch.nn.functional.embedding_bag(ids.view(-1, 256), table, mode="sum")
    )


@functools.cache
def flops(dtype: torch.dtype = torch.float32) -> float:
    """Floating-point operations a second in a product of two large matrices, by torch's quicker library."""
    a, b = torch.randn(2, 1024, 1024).to(dtype).unbind()
    return 2 * 1024**3 / _quickest(lambda: product(a, b))


def _quickest(function: Callable[[], object]) -> float:
    return min(side_by_side({"": function}, seconds=0.2, rounds=3)[""].samples)


def main() -> None:
    limits = {
        "Memory bandwidth, GB/s": bandwidth() / 1e9,
        "Cache bandwidth (8 MiB), GB/s": bandwidth(2**23) / 1e9,
        "Random 8-byte reads in 256 MiB, M/s": random_access() / 1e6,
        "Random 512-byte rows in 256 MiB, M/s": random_access(width=512) / 1e6,
        "float32 products, GFLOP/s": flops() / 1e9,
    }
    report(
        "limits",
        [{"Limit": name, "Measured": value} for name, value in limits.items()],
        "The best of several calls.",
    )


if __name__ == "__main__":
    main()
