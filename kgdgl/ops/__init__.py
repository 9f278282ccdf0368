"""Operators: each is a compiled kernel with a torch reference, registered with `torch.library`."""

from kgdgl.ops.backends import backend

__all__ = ["backend"]
