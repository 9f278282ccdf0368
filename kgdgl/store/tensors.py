"""Tensors to and from safetensors files, without a second copy in memory."""

import json
import math
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from kgdgl.errors import InputError

_CHUNK_BYTES = 32 << 20
_DTYPES = {
    **{torch.float64: "F64", torch.float32: "F32", torch.float16: "F16", torch.bool: "BOOL"},
    **{torch.int64: "I64", torch.int32: "I32", torch.int16: "I16", torch.int8: "I8", torch.uint8: "U8"},
}


class Stream(NamedTuple):
    """A tensor that arrives as consecutive chunks of rows."""

    shape: tuple[int, ...]
    dtype: torch.dtype
    chunks: Iterator[Tensor]


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A module's parameters and persistent buffers. A tied weight appears once."""
    names: dict[Tensor, str] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        names.setdefault(tensor, name)
    return {name: tensor for tensor, name in names.items()}


def row_ranges(rows: int, row_bytes: int) -> Iterator[range]:
    """Consecutive ranges of rows, each small enough to copy."""
    step = max(1, _CHUNK_BYTES // max(1, row_bytes))
    return (range(start, min(start + step, rows)) for start in range(0, rows, step))


def streamed(tensor: Tensor) -> Stream:
    rows = torch.atleast_1d(tensor.detach())
    ranges = row_ranges(len(rows), rows[:1].nbytes)
    return Stream(tuple(tensor.shape), tensor.dtype, (rows[part.start : part.stop] for part in ranges))


def write_tensors(path: Path, tensors: Mapping[str, Tensor | Stream]) -> None:
    """Write a safetensors file a chunk at a time. The library's writer needs all of it in host memory."""
    streams = {name: streamed(part) if isinstance(part, Tensor) else part for name, part in tensors.items()}
    header, places, end = {}, {}, 0
    for name in sorted(streams, key=lambda name: -streams[name].dtype.itemsize):  # keeps each one aligned
        shape, dtype, _ = streams[name]
        places[name], end = end, end + math.prod(shape) * dtype.itemsize
        header[name] = {"dtype": _DTYPES[dtype], "shape": shape, "data_offsets": [places[name], end]}
    text = json.dumps(header).encode()
    text += b" " * (-(8 + len(text)) % 64)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, stream in streams.items():
            file.seek(8 + len(text) + places[name])
            for chunk in stream.chunks:
                file.write(chunk.cpu().contiguous().view(-1).numpy().data)


def map_tensors(path: Path) -> dict[str, Tensor]:
    """A file's tensors, mapped copy-on-write: a page is read when it is first used."""
    try:
        with safe_open(path, framework="pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise damaged(path, str(error)) from error


def read_rows(path: Path, name: str, shape: tuple[int, ...], rows: range) -> Tensor:
    """Some rows of a stored tensor, in a mapping of their own, so that their pages do not stay resident."""
    stored = map_tensors(path).get(name)
    if stored is None or (stored := torch.atleast_1d(stored)).shape != shape:
        raise damaged(path, f"{name} is missing or has the wrong shape")
    return stored[rows.start : rows.stop]


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged: {cause}. Restore the folder from a copy, or train again.")
