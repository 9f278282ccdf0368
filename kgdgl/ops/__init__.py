"""Operators: each is a compiled kernel with a torch reference, registered with `torch.library`."""

from kgdgl.ops.backends import backend
from kgdgl.ops.correlation import circular_correlation

__all__ = ["backend", "circular_correlation"]
