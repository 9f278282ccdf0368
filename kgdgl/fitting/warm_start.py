"""Starting from an earlier model's weights."""

import dataclasses
import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from kgdgl.data.numbering import among
from kgdgl.errors import InputError
from kgdgl.nn.table import split_tables
from kgdgl.store.tensors import weights_of

log = logging.getLogger("kgdgl")
_CHUNK_ROWS = 1 << 16


def unseen(
    data: Any, rows: np.ndarray, older: Tensor | None, vocabularies: list[tuple[Any, Any]]
) -> tuple[Any, Tensor]:
    """`data` without the held-out rows that earlier models trained on, and what they learnt beyond its own.

    rows: the last model's training rows; older: the second result of its own start. Both are in its ids.
    """
    if older is not None:
        sizes = torch.tensor([len(old) for old, _ in vocabularies])
        if older.shape[1] != len(sizes) or ((older < 0) | (older >= sizes)).any():
            raise InputError("The model to start from is damaged. Restore it, or leave out --init-from.")
        rows = np.concatenate([rows, older.numpy()])
    columns = [
        new.positions_of(old).astype(np.int32)[ids]
        for ids, (old, new) in zip(rows.T, vocabularies, strict=True)
    ]
    taught = np.stack(columns, axis=1)
    taught = taught[(taught >= 0).all(1)]
    parts = {
        name: getattr(data, name).beyond(taught, f"{name} rows", "the earlier model's training data")
        for name in ("valid", "test")
    }
    return dataclasses.replace(data, **parts), torch.from_numpy(taught[~among(taught, data.train)])


@torch.no_grad()
def copy_weights(
    new: nn.Module, new_names: Mapping[str, Any], old: nn.Module, old_names: Mapping[str, Any]
) -> None:
    """Copy rows by name where a weight has a vocabulary, and other weights whole where the shapes agree."""
    sources = weights_of(old)
    shares: dict[Tensor, slice] = {
        table.weight: slice(table.rank, None, table.parts) for table in split_tables(new)
    }
    for name, target in weights_of(new).items():
        source = sources.get(name)
        # A scalar buffer is a counter or a hyper-parameter, and this run's options set those.
        if source is None or not (target.dim() or isinstance(target, nn.Parameter)):
            continue
        if name in new_names and name in old_names:
            origins = _origins(name, new_names[name], old_names[name], len(source))
            _copy_rows(name, target, source, origins[shares.get(target, slice(None))][: len(target)])
        elif source.shape == target.shape:
            target.copy_(source)


def _origins(name: str, names: Any, old_names: Any, old_rows: int) -> Tensor:
    """For each new row, the old row of the same name, or -1."""
    found = torch.tensor(old_names.positions_of(names), dtype=torch.int64)
    log.info(
        "Starting %s from the earlier model: %d of %d names match.", name, (found >= 0).sum(), len(names)
    )
    # A table may hold several blocks of one row a name, as relations and their inverses are.
    starts = torch.arange(old_rows // max(1, len(old_names)))[:, None] * len(old_names)
    return torch.where(found >= 0, found + starts, -1).flatten()


def _copy_rows(name: str, target: Tensor, source: Tensor, origins: Tensor) -> None:
    if target.shape[1:] != source.shape[1:]:
        raise InputError(
            f"The model to start from has rows of size {list(source.shape[1:])} in {name}, and this one "
            f"{list(target.shape[1:])}. Leave out the options that set the size, or --init-from."
        )
    for rows in (origins >= 0).nonzero()[:, 0].split(_CHUNK_ROWS):
        target[rows] = source[origins[rows]].to(target.device)
