"""Summing gradients over processes, with collectives that both gloo and NCCL have."""

from collections.abc import Sequence

import torch
import torch.distributed as dist
from torch import Tensor

from kgdgl.training.processes import Ranks, together

_ABSENT, _DENSE = -1, -2


def sum_gradients(parameters: Sequence[Tensor], ranks: Ranks) -> None:
    """Give every process the sum of all processes' gradients, bit for bit the same."""
    if ranks.size == 1 or not parameters:
        return
    dense = []
    for parameter, counts in zip(parameters, _row_counts(parameters, ranks), strict=True):
        if _DENSE in counts:
            dense.append(parameter)
        elif max(counts) > 0:
            parameter.grad = _joined_rows(parameter, [max(0, count) for count in counts])
    if dense:
        _sum_dense(dense)


def _row_counts(parameters: Sequence[Tensor], ranks: Ranks) -> list[list[int]]:
    """For each parameter, the number of sparse rows that each process has. The host knows these already."""
    grads = [parameter.grad for parameter in parameters]
    mine = torch.tensor([_ABSENT if g is None else g._nnz() if g.is_sparse else _DENSE for g in grads])
    everyone = [torch.empty_like(mine) for _ in range(ranks.size)]
    with together():
        dist.all_gather(everyone, mine, group=ranks.host)
    return torch.stack(everyone, dim=1).tolist()


def _joined_rows(parameter: Tensor, counts: list[int]) -> Tensor:
    rows = torch.zeros(max(counts), dtype=torch.int64, device=parameter.device)
    values = parameter.new_zeros(max(counts), *parameter.shape[1:])
    if (grad := parameter.grad) is not None:
        rows[: grad._nnz()], values[: grad._nnz()] = grad._indices()[0], grad._values()
    rows, values = _gathered(rows, counts), _gathered(values, counts)
    return torch.sparse_coo_tensor(rows[None], values, parameter.shape, check_invariants=False)


def _gathered(padded: Tensor, counts: list[int]) -> Tensor:
    parts = [torch.empty_like(padded) for _ in counts]
    with together():
        dist.all_gather(parts, padded)
    return torch.cat([part[:count] for part, count in zip(parts, counts, strict=True)])


def _sum_dense(parameters: list[Tensor]) -> None:
    grads = [torch.zeros_like(p) if p.grad is None else p.grad.to_dense() for p in parameters]
    flat = torch.cat([grad.flatten() for grad in grads])
    with together():
        dist.all_reduce(flat)
    for parameter, part in zip(parameters, flat.split([p.numel() for p in parameters]), strict=True):
        parameter.grad = part.view_as(parameter)
