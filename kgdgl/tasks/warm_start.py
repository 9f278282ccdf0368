"""Starting from an earlier model's weights."""

import logging
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.store.tensors import weights_of

log = logging.getLogger("kgdgl")
_CHUNK_ROWS = 1 << 16


@torch.no_grad()
def copy_weights(
    new: nn.Module, new_names: Mapping[str, Any], old: nn.Module, old_names: Mapping[str, Any]
) -> None:
    """Copy rows by name where a weight has a vocabulary, and other weights whole where the shapes agree."""
    sources = weights_of(old)
    for name, target in weights_of(new).items():
        source = sources.get(name)
        if source is None:
            continue
        if name in new_names and name in old_names:
            _copy_rows(name, target, new_names[name], source, old_names[name])
        elif source.shape == target.shape:
            target.copy_(source)


def _copy_rows(name: str, target: Tensor, names: Any, source: Tensor, old_names: Any) -> None:
    if target.shape[1:] != source.shape[1:]:
        raise InputError(
            f"The model to start from has rows of size {list(source.shape[1:])} in {name}, and this one "
            f"{list(target.shape[1:])}. Leave out the options that set the size, or --init-from."
        )
    found = torch.as_tensor(old_names.positions_of(names), dtype=torch.int64)
    matched = (found >= 0).nonzero()[:, 0]
    log.info("Starting %s from the earlier model: %d of %d names match.", name, len(matched), len(names))
    # A table may hold several blocks of one row a name, as relations and their inverses are.
    for block in range(min(len(target) // len(names), len(source) // len(old_names))):
        for rows in matched.split(_CHUNK_ROWS):
            target[rows + block * len(names)] = source[found[rows] + block * len(old_names)].to(target.device)
