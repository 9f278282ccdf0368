"""Tensors to and from safetensors files, without a second copy in memory."""

import errno
import re
from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

from kgdgl.errors import InputError

_CHUNK_BYTES = 64 << 20


def weights_of(module: nn.Module) -> dict[str, Tensor]:
    """A module's parameters and persistent buffers. A tied weight appears once."""
    names: dict[Tensor, str] = {}
    for name, tensor in module.state_dict(keep_vars=True).items():
        names.setdefault(tensor, name)
    return {name: tensor for tensor, name in names.items()}


def write_tensors(path: Path, tensors: Mapping[str, Tensor]) -> None:
    plain, storages = {}, set()
    for name, tensor in tensors.items():
        tensor = tensor.detach().cpu().contiguous()
        storage = tensor.untyped_storage().data_ptr()
        plain[name] = tensor.clone() if storage in storages else tensor  # the format has no aliases
        storages.add(storage)
    path.touch()
    mode = path.stat().st_mode
    try:
        save_file(plain, path)
    except SafetensorError as error:
        code = re.search(r"os error (\d+)", str(error))
        raise OSError(int(code[1]) if code else errno.EIO, str(error), str(path)) from error
    path.chmod(mode)  # safetensors ignores the umask and lets only the owner read


def map_tensors(path: Path) -> dict[str, Tensor]:
    """A file's tensors, mapped copy-on-write: a page is read when it is first used."""
    try:
        with safe_open(path, framework="pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise damaged(path, str(error)) from error


def read_into(target: Tensor, path: Path, name: str, rows: slice = slice(None)) -> None:
    """Fill `target` with `rows` of a stored tensor. Each chunk is unmapped before the next is read."""
    step = max(1, _CHUNK_BYTES * len(target) // max(1, target.nbytes)) if target.dim() else 1
    target = torch.atleast_1d(target.detach())
    for start in range(0, len(target), step):
        stored = map_tensors(path).get(name)
        if stored is None or (stored := torch.atleast_1d(stored)[rows]).shape != target.shape:
            raise damaged(path, f"{name} is missing or has the wrong shape")
        target[start : start + step] = stored[start : start + step]


def damaged(path: Path, cause: str) -> InputError:
    return InputError(f"{path} is damaged: {cause}. Restore the folder from a copy, or train again.")
