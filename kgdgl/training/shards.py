"""A table whose rows are dealt out over the processes: row i is row i // size of process i % size."""

from collections.abc import Iterator

import torch
import torch.distributed as dist
from torch import Tensor

from kgdgl.nn.table import Table
from kgdgl.store.tensors import Stream, row_ranges
from kgdgl.training.processes import Ranks, together


class Shard:
    """Serves `table(ids)` from all processes. All must look up the same number of times in a step."""

    def __init__(self, table: Table, ranks: Ranks) -> None:
        self.table, self.ranks = table, ranks
        self._lookups: list[tuple[Tensor, Tensor, list[int], list[int]]] = []
        table.fetch = self._fetch

    def _fetch(self, ids: Tensor) -> Tensor:
        size, rows = self.ranks.size, self.table.rows
        # Sorted by owner, and each row once, so that a hub crosses the network once a step.
        keys, places = torch.unique(ids.long() % size * rows + ids // size, return_inverse=True)
        counts = torch.bincount(keys // rows, minlength=size)
        asking, asked = counts.tolist(), _exchange(counts, [1] * size, [1] * size).tolist()
        served = _exchange(keys % rows, asking, asked)
        vectors = _exchange(self.table.weight.detach().index_select(0, served), asked, asking)
        if torch.is_grad_enabled():
            self._lookups.append((vectors.requires_grad_(), served, asking, asked))
        return torch.nn.functional.embedding(places, vectors)

    def return_gradients(self) -> None:
        """After the backward pass: send each fetched row's gradient to its owner."""
        weight, rows, values = self.table.weight, [], []
        for vectors, served, asking, asked in self._lookups:
            rows.append(served)
            values.append(
                _exchange(torch.zeros_like(vectors) if vectors.grad is None else vectors.grad, asking, asked)
            )
        self._lookups.clear()
        if rows:
            indices = torch.cat(rows)[None]
            weight.grad = torch.sparse_coo_tensor(
                indices, torch.cat(values), weight.shape, check_invariants=False
            )

    def gathered(self, part: Tensor) -> Stream:
        """The whole of a tensor that is dealt out like the table. Only the first process gets its rows."""
        return Stream((self.table.rows, *part.shape[1:]), part.dtype, self._chunks(part.detach()))

    def _chunks(self, part: Tensor) -> Iterator[Tensor]:
        for rows in row_ranges(self.table.rows, part.shape[1:].numel() * part.itemsize):
            chunk = part.new_zeros(len(rows), *part.shape[1:])
            in_chunk, in_part = self.own(rows)
            chunk[in_chunk] = part[in_part]
            with together():
                dist.reduce(chunk, 0)
            yield chunk

    def own(self, rows: range) -> tuple[slice, slice]:
        """Where this process's share of some rows lies: among those rows, and in its part of the table."""
        rank, size = self.ranks.rank, self.ranks.size
        before, through = len(range(rank, rows.start, size)), len(range(rank, rows.stop, size))
        return slice((rank - rows.start) % size, None, size), slice(before, through)


def _exchange(sent: Tensor, sent_counts: list[int], received_counts: list[int]) -> Tensor:
    received = sent.new_empty(sum(received_counts), *sent.shape[1:])
    with together():
        dist.all_to_all_single(received, sent.contiguous(), received_counts, sent_counts)
    return received
