"""The tensors that change during training, and their way to and from files.

Files hold whole tensors, so a run may resume with another number of processes.
"""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import Tensor

from kgdgl.nn.own_part import OwnPart, own_parts
from kgdgl.nn.table import split_tables
from kgdgl.ops.file_backed import empty_in_file
from kgdgl.store.folder import Folder
from kgdgl.store.manifest import CHECKPOINT
from kgdgl.store.tensors import Stream, read_rows, row_ranges, weights_of
from kgdgl.training.adam_optimizer import apply_dense_gradients
from kgdgl.training.gradients import sum_gradients
from kgdgl.training.machine import return_freed_memory
from kgdgl.training.objective import Objective
from kgdgl.training.processes import Ranks
from kgdgl.training.shards import Shard


class State:
    """A module's weights and its optimisers. Every process makes every call; the first has the files."""

    def __init__(self, objective: Objective, ranks: Ranks, folder: Folder | None) -> None:
        self.module, self.ranks, self.folder = objective.module, ranks, folder
        self.optimizers = objective.optimizers()
        self.weights = weights_of(self.module)
        tables = split_tables(self.module)
        self._shards: dict[Tensor, Shard] = {table.weight: Shard(table, ranks) for table in tables}
        self._replicated = [weight for weight in self.module.parameters() if weight not in self._shards]
        self._dealt = dict(self._shards)
        self.everything = dict(self.weights)
        for name, parameter, tensor in self._moments():
            self.everything[name] = tensor
            if parameter in self._shards and tensor.dim():
                self._dealt[tensor] = self._shards[parameter]

    def share_own_parts(self) -> None:
        """Each process has built the user's objects itself, and no seed of ours decided their weights."""
        for _, part in own_parts(self.module, OwnPart):
            for weight in weights_of(part).values():
                self.ranks.broadcast(first := weight.detach().cpu().contiguous())
                weight.detach().copy_(first)

    def _moments(self) -> Iterator[tuple[str, Tensor, Tensor]]:
        for number, optimizer in enumerate(self.optimizers):
            for slot, (parameter, state) in enumerate(
                zip(optimizer.parameters, optimizer.state, strict=True)
            ):
                for name, tensor in state.items():
                    yield f"optimizer.{number}.{slot}.{name}", parameter, tensor

    def step(self, rate: float) -> None:
        for shard in self._shards.values():
            shard.return_gradients()
        sum_gradients(self._replicated, self.ranks)
        apply_dense_gradients(self.optimizers, rate)
        for optimizer in self.optimizers:
            optimizer.step(rate)

    def is_finite(self) -> bool:
        sums = torch.stack([parameter.detach().sum() for parameter in self.module.parameters()])
        return self.ranks.total(float(not sums.isfinite().all())) == [0]

    def write(self, name: str, tensors: dict[str, Tensor]) -> Path | None:
        streams = {key: self._dealt[t].gathered(t) if t in self._dealt else t for key, t in tensors.items()}
        if self.folder:
            return self.folder.draft(CHECKPOINT, name, streams)
        for stream in streams.values():
            if isinstance(stream, Stream):
                deque(stream.chunks, maxlen=0)
        return None

    def read(self, path: Path | None, tensors: dict[str, Tensor]) -> None:
        for name, tensor in tensors.items():
            shard, target = self._dealt.get(tensor), torch.atleast_1d(tensor.detach())
            shape = (shard.table.rows if shard else len(target), *target.shape[1:])
            for rows in row_ranges(shape[0], target.shape[1:].numel() * target.itemsize):
                if path:
                    chunk = read_rows(path, name, shape, rows)
                else:
                    chunk = torch.empty(len(rows), *shape[1:], dtype=target.dtype)
                self.ranks.broadcast(chunk)
                in_chunk, in_target = (
                    shard.own(rows) if shard else (slice(None), slice(rows.start, rows.stop))
                )
                target[in_target] = chunk[in_chunk]

    @contextmanager
    def whole(self) -> Iterator[None]:
        """Within this block the first process has split tables whole, in a file."""
        fetches = {shard.table: shard.table.fetch for shard in self._shards.values()}
        self._join()
        yield
        for table, fetch in fetches.items() if self.ranks.leads else ():
            table.weight.data, table.fetch = table.weight.data[:: table.parts].clone(), fetch

    def release(self) -> None:
        """Free the optimisers after the last step, to make room for the last validation."""
        self.optimizers, self.everything, self._dealt = [], {}, dict(self._shards)
        return_freed_memory()

    def finish(self, best: Path | None, restore: bool) -> None:
        """Go back to the `best` weights if asked, and join split tables for good."""
        self.release()
        if restore:
            self.read(best, self.weights)
        self._join()

    def _join(self) -> None:
        for weight, shard in self._shards.items():
            shape, dtype, chunks = shard.gathered(weight)
            if self.folder is None:
                deque(chunks, maxlen=0)
                continue
            whole, row = empty_in_file(self.folder.drafts, shape, dtype), 0
            for chunk in chunks:
                whole[row : row + len(chunk)] = chunk
                row += len(chunk)
            weight.data, shard.table.fetch = whole.to(weight.device), None
            shard.table.folder = self.folder.drafts
        if self._shards:
            return_freed_memory()
