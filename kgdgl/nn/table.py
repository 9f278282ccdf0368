"""An embedding table whose lookups have row-sparse gradients."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from kgdgl.ops.file_backed import empty_in_file

_share = ContextVar("share", default=(0, 1))


@contextmanager
def splitting(rank: int, size: int) -> Iterator[None]:
    """A splittable table built in this block holds only rows rank, rank + size, rank + 2 size ..."""
    token = _share.set((rank, size))
    try:
        yield
    finally:
        _share.reset(token)


class Table(nn.Module):
    """`rows` vectors of size `dim`, drawn from N(mean, std²).

    `table(ids)` has a sparse gradient, so that a step costs nothing for the rows it leaves alone;
    `table.weight` has a dense one. A table is `splittable` over processes if training reads it only
    through `table(ids)`, equally often in each process.
    """

    def __init__(
        self, rows: int, dim: int, std: float = 1e-3, splittable: bool = False, mean: float = 0.0
    ) -> None:
        super().__init__()
        self.rows = rows
        self.rank, self.parts = _share.get() if splittable else (0, 1)
        #: Looks up rows that other processes hold.
        self.fetch: Callable[[Tensor], Tensor] | None = None
        #: Where a split table that has been joined lies, in a file.
        self.folder: Path | None = None
        self.weight = nn.Parameter(torch.empty(len(range(self.rank, rows, self.parts)), dim))
        if self.parts == 1:
            nn.init.normal_(self.weight, mean, std)
        else:
            self._draw_part(mean, std)

    def forward(self, ids: Tensor) -> Tensor:
        """ids: any shape, in range. Returns [*ids.shape, dim]."""
        return self.fetch(ids) if self.fetch else functional.embedding(ids, self.weight, sparse=True)

    def share_of(self, rows: Tensor) -> Tensor:
        """Of something with a row for each of the table's, the rows that this process holds."""
        return rows[self.rank :: self.parts]

    def padded(self, ids: Tensor) -> Tensor:
        """ids: [n], the first one real. A -1 gets some row, and the optimisers skip its gradient."""
        if self.fetch:
            return self.fetch(ids.where(ids >= 0, ids[:1]))
        return _PaddedRows.apply(self.weight, ids)

    def empty_like(self) -> Tensor:
        """Room for another such table: in a file if this one is, and its run still has the folder."""
        if self.folder and self.folder.exists() and self.weight.is_cpu:
            return empty_in_file(self.folder, self.weight.shape, self.weight.dtype)
        return torch.empty_like(self.weight)

    def _draw_part(self, mean: float, std: float) -> None:
        # Every process draws all rows, so that their random streams stay in step for the other weights.
        step = 4096
        for start in range(0, self.rows, step * self.parts):
            drawn = torch.empty(min(step * self.parts, self.rows - start), self.weight.shape[1]).normal_(
                mean, std
            )
            self.weight.data[start // self.parts :][:step] = drawn[self.rank :: self.parts]


class _PaddedRows(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, ids: Tensor) -> Tensor:
        ctx.ids, ctx.shape = ids, weight.shape
        return weight.index_select(0, ids.clamp(min=0))

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return torch.sparse_coo_tensor(ctx.ids[None], grad, ctx.shape, check_invariants=False), None


def split_tables(module: nn.Module) -> list[Table]:
    """The tables of a module that are split over processes."""
    return [part for part in module.modules() if isinstance(part, Table) and part.parts > 1]
