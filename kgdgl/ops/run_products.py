"""Each user with their own run of a table's rows. Torch would copy the rows, and is slow at this shape."""

from torch import Tensor
from torch.nn import functional

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused


def _sizes(users: int, table: Tensor, rows: Tensor | None) -> tuple[int, int, int, int]:
    run = table.shape[0] // max(users, 1) if rows is None else rows.shape[-1]
    require(
        table.dim() == 2 and (table.shape[0] == users * run if rows is None else rows.shape == (users, run))
    )
    return users, run, table.shape[1], table.shape[0]


def _products_layout(users: Tensor, table: Tensor, rows: Tensor | None) -> Shapes:
    require(users.shape[1:] == table.shape[1:])
    return (sizes := _sizes(users.shape[0], table, rows)), [sizes[:2]]


@fused(_products_layout, by=("users", "table"))
def run_products(users: Tensor, table: Tensor, rows: Tensor | None) -> Tensor:
    """users [n, d] with the trusted int32 `rows` [n, run] of `table`, of which -1 is zeros. Returns [n, run].

    Without `rows`, the table is the runs, one after another.
    """
    return (users.unsqueeze(1) * _runs(len(users), table, rows)).sum(2)


def _sums_layout(weights: Tensor, table: Tensor, rows: Tensor | None) -> Shapes:
    sizes = _sizes(weights.shape[0], table, rows)
    require(weights.shape == sizes[:2])
    return sizes, [(sizes[0], sizes[2])]


@fused(_sums_layout, by=("weights", "table"))
def run_sums(weights: Tensor, table: Tensor, rows: Tensor | None) -> Tensor:
    """The sum of each run, as for `run_products`, by `weights` [n, run]. Returns [n, d]."""
    return (weights.unsqueeze(2) * _runs(len(weights), table, rows)).sum(1)


def _runs(users: int, table: Tensor, rows: Tensor | None) -> Tensor:
    if rows is None:
        return table.unflatten(0, (users, len(table) // max(users, 1)))
    return functional.pad(table, (0, 0, 0, 1))[rows]
