"""A fit's own random numbers. Torch's global generators belong to the host program and all its threads."""

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch

from kgdgl.ops.draws import signed

_SEED_STRIDE = 0xD1342543DE82EF95  # large and odd, so that nearby seeds share no stream


class _Seeded:
    """What one seed gives: a torch generator for each device, and a seed for each call of a kernel."""

    def __init__(self, seed: int) -> None:
        self.generator = cache(lambda device: torch.Generator(device).manual_seed(seed))
        self.seeds = map(signed, itertools.count(seed + _SEED_STRIDE, _SEED_STRIDE))


_own = ContextVar[_Seeded | None]("generators", default=None)


def seed_generators(seed: int) -> None:
    """Give this thread a fresh generator on each device, until the enclosing `generator_scope` ends."""
    _own.set(_Seeded(seed))


def generator(device: torch.device) -> torch.Generator | None:
    """What to pass as `generator=`. Outside a fit it is None, which means torch's own."""
    return own.generator(device) if (own := _own.get()) else None


def next_seed() -> int | None:
    """A seed for one call of a kernel. Outside a fit there is none."""
    return next(own.seeds) if (own := _own.get()) else None


@contextmanager
def generator_scope() -> Iterator[None]:
    """A block whose seeding ends with it."""
    token = _own.set(_own.get())
    try:
        yield
    finally:
        _own.reset(token)
