"""Telling whether a user's tensors still hold what something was built from."""

from collections.abc import Sequence

import torch
from torch import Tensor


class Snapshot:
    """Some tensors, with a copy of their values."""

    def __init__(self, tensors: Sequence[Tensor]) -> None:
        self._values = [tensor.detach().clone() for tensor in tensors]
        self._watch(tensors)

    def _watch(self, tensors: Sequence[Tensor]) -> None:
        # `_version` is torch's count of in-place changes, where it keeps one.
        self._seen = [(tensor, None if tensor.is_inference() else tensor._version) for tensor in tensors]

    def unwritten(self, tensors: Sequence[Tensor]) -> bool:
        """Whether these are the very tensors, and torch has seen no write to them. It reads no values."""
        for tensor, (seen, version) in zip(tensors, self._seen, strict=False):
            if tensor is not seen or version is None or tensor._version != version:
                return False
        return len(tensors) == len(self._seen)

    def equals(self, tensors: Sequence[Tensor]) -> bool:
        """Whether these hold the same values. If so, they are the ones watched from now on."""
        same = len(tensors) == len(self._values) and all(
            torch.equal(tensor.to(values.device), values)
            for tensor, values in zip(tensors, self._values, strict=True)
        )
        if same:
            self._watch(tensors)
        return same
