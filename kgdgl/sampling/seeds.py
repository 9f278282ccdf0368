"""The seed of each hop."""

import operator

import torch

from kgdgl.ops.draws import signed
from kgdgl.ops.generators import generator, next_seed

_CPU = torch.device("cpu")


def hop_seeds(seed: int | None, hops: int) -> list[int]:
    """A seed for each hop, as int64."""
    first = first_seed(seed)
    return [signed(first + hop * 0xD1B54A32D192ED03) for hop in range(hops)]


def first_seed(seed: int | None) -> int:
    """`seed` as an int64. With none, one is drawn."""
    if seed is None:
        return int(torch.randint(2**62, (), device=_CPU, generator=generator(_CPU)))
    return signed(operator.index(seed))


def fresh_seed() -> int:
    """For one call of a kernel: the fit's next, or outside a fit one that is drawn."""
    return first_seed(next_seed())
