"""One Adagrad step on some rows of a table."""

from torch import Tensor

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.checks import require
from kgdgl.ops.registration import operator
from kgdgl.ops.sorting import sorted_ids

_EPSILON = 1e-10


@operator(fake=lambda *_: None, mutates=("table", "squares"))
def row_adagrad(table: Tensor, squares: Tensor, grads: Tensor, ids: Tensor | None, lr: float) -> None:
    """Update the rows `ids` of `table`, or all of them. Gradients of a repeated row add up; -1 is no row.

    table: [rows, d]; grads: [len(ids), d]; squares: [rows, d], the running sums of squared gradients.
    """
    rows, dim = table.shape
    require(squares.shape == table.shape)
    require(grads.shape == (rows if ids is None else len(ids), dim))
    kernel = kernel_for("row_adagrad", table)
    if kernel is None:
        return _reference(table, squares, grads, ids, lr)
    ids, order = (None, None) if ids is None else sorted_ids(ids.long(), rows)
    return kernel(table, squares, grads.contiguous(), ids, order, len(grads), dim, lr, _EPSILON)


def _reference(table: Tensor, squares: Tensor, grads: Tensor, ids: Tensor | None, lr: float) -> None:
    rows: Tensor | slice = slice(None)
    if ids is not None:
        (rows, places), grads = ids[ids >= 0].unique(return_inverse=True), grads[ids >= 0]
        grads = grads.new_zeros(len(table[rows]), table.shape[1]).index_add_(0, places, grads)
    squares[rows] += grads.square()
    table[rows] -= lr * grads / (squares[rows].sqrt() + _EPSILON)
