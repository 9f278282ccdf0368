"""Which examples and which random numbers each step gets. Both follow from the seed and the step alone."""

import hashlib
import math

import torch
from torch import Tensor


def derived_seed(*keys: int | str) -> int:
    """A 63-bit seed that is unrelated to that of any other keys."""
    return int.from_bytes(hashlib.blake2b(repr(keys).encode(), digest_size=8).digest()) >> 1


class Batches:
    """A fresh shuffle each epoch, cut into batches that differ in size by one at most."""

    def __init__(self, examples: int, size: int, seed: int, device: torch.device) -> None:
        self.examples, self.seed, self.device = examples, seed, device
        self.per_epoch = math.ceil(examples / size)
        self._epoch, self._order = -1, torch.empty(0, dtype=torch.int64, device=device)

    def rows(self, step: int) -> Tensor:
        epoch, batch = divmod(step, self.per_epoch)
        if epoch != self._epoch:
            own = torch.Generator(self.device).manual_seed(derived_seed(self.seed, "shuffle", epoch))
            self._epoch, self._order = epoch, torch.randperm(self.examples, device=self.device, generator=own)
        start, end = (self.examples * edge // self.per_epoch for edge in (batch, batch + 1))
        return self._order[start:end]
