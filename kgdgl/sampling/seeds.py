"""The seed of each hop."""

import operator

import torch

from kgdgl.ops.draws import signed


def hop_seeds(seed: int | None, hops: int) -> list[int]:
    """A seed for each hop, as int64. With no seed, one is drawn from torch's generator."""
    first = int(torch.randint(2**62, (), device="cpu")) if seed is None else operator.index(seed)
    return [signed(first + hop * 0xD1B54A32D192ED03) for hop in range(hops)]
