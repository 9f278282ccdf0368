"""Tensors that live in a file, for tables too large for one process's memory."""

import math
import mmap
import os
import tempfile
from pathlib import Path

import torch
from torch import Tensor


def empty_in_file(folder: Path, shape: tuple[int, ...], dtype: torch.dtype) -> Tensor:
    """An empty CPU tensor, in a file without a name that lasts as long as the tensor does."""
    size = math.prod(shape) * dtype.itemsize
    with tempfile.TemporaryFile(dir=folder) as file:
        os.posix_fallocate(file.fileno(), 0, size)  # a full disk is then an error here, not a signal later
        return torch.frombuffer(mmap.mmap(file.fileno(), size), dtype=dtype).view(shape)
