"""A saved model: what goes into it, and checked access to what comes out."""

import logging
import os
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
import torch
from torch import Tensor, nn

from kgdgl.errors import InputError
from kgdgl.store.folder import REPORT, Folder
from kgdgl.store.manifest import CHECKPOINT, MODEL, manifest_path, read_manifest, unchecked_facts
from kgdgl.store.tensors import damaged, map_tensors, weights_of

log = logging.getLogger("kgdgl")


@dataclass(frozen=True)
class Contents:
    """What a model needs, besides its weights, to answer without the training files."""

    tables: Mapping[str, pa.Table] = field(default_factory=dict)
    tensors: Mapping[str, Tensor] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)


def write_model(
    folder: Folder, header: dict[str, Any], module: nn.Module, contents: Contents, report: Path | None = None
) -> None:
    """Commit a model. `report` is a draft of its report page."""
    parts = {"weights": weights_of(module), "tensors": contents.tensors, **contents.tables}
    files = {name: folder.draft(MODEL, name, content) for name, content in parts.items()}
    # The report has a fixed name, so checksums tell ours from a file of the user's. The old page's stays
    # listed, as a kill may leave that page beside the new model.
    page = folder.path / REPORT
    old, new = ([zlib.crc32(path.read_bytes())] if path and path.exists() else [] for path in (page, report))
    ours = all(checksum in unchecked_facts(folder.path, MODEL).get("reports", []) for checksum in old)
    folder.commit(
        MODEL, {**header, "facts": dict(contents.facts), "reports": old + new if ours else []}, files
    )
    if ours and report:
        report.replace(page)
    elif ours:
        page.unlink(missing_ok=True)
    elif report:
        log.warning("%s is not a page that kgdgl wrote, so it stays, and this run has no report.", page)
    folder.remove(CHECKPOINT)


class Saved:
    """An open model folder. Its files stay readable even if the folder is overwritten meanwhile."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        if not manifest_path(self.path, MODEL).is_file():
            raise InputError(f"There is no saved model at {self.path}. {_whereabouts(self.path)}")
        while True:
            committed = manifest_path(self.path, MODEL).read_bytes()
            try:
                return self._open()
            except (InputError, OSError, RuntimeError):
                # A writer that commits a new model removes the old one's files, so open the new one.
                if manifest_path(self.path, MODEL).read_bytes() == committed:
                    raise

    def _open(self) -> None:
        manifest = read_manifest(self.path, MODEL)
        files = dict(manifest.files)
        if not {"weights", "tensors"} <= files.keys():
            raise damaged(manifest.path, "it names no weights")
        self.header = manifest.facts
        self.facts: dict[str, Any] = self.header.get("facts", {})
        self._weights, self._tensors = map_tensors(files.pop("weights")), map_tensors(files.pop("tensors"))
        self._tables = {name: pa.memory_map(str(path)) for name, path in files.items()}

    def __contains__(self, name: str) -> bool:
        return name in self._tensors or name in self._tables

    def table(self, name: str) -> pa.Table:
        try:
            table = pq.ParquetFile(self._tables[name]).read()
            table.validate(full=True)  # reading does not check that text is UTF-8
            return table
        except (KeyError, OSError, pa.ArrowException) as error:
            raise self.damaged(f"the table {name} cannot be read") from error

    def tensor(self, name: str, *shape: int | None, dtype: torch.dtype = torch.float32) -> Tensor:
        """A mapped CPU tensor of the given shape, in which None stands for any size."""
        return self._checked(self._tensors, name, shape, (dtype,))

    def ids(self, name: str, below: int | Sequence[int], low: int = 0) -> Tensor:
        """Integers in [low, below): [n] for one bound, or [n, columns] for a bound for each column."""
        shape = (None,) if isinstance(below, int) else (None, len(below))
        ids = self._checked(self._tensors, name, shape, (torch.int32, torch.int64))
        columns = [(ids, below)] if isinstance(below, int) else zip(ids.unbind(1), below, strict=True)
        if len(ids) and any(int(part.min()) < low or int(part.max()) >= bound for part, bound in columns):
            raise self.damaged(f"{name} holds an id out of range")
        return ids

    def attach(self, module: nn.Module) -> None:
        """Make the mapped weights those of a CPU module."""
        for name, weight in weights_of(module).items():
            weight.data = self._checked(self._weights, name, weight.shape, (weight.dtype,))

    def damaged(self, cause: str) -> InputError:
        return damaged(self.path, cause)

    def _checked(
        self,
        tensors: dict[str, Tensor],
        name: str,
        shape: Sequence[int | None],
        dtypes: Sequence[torch.dtype],
    ) -> Tensor:
        tensor = tensors.get(name)
        if tensor is None or tensor.dtype not in dtypes or tensor.dim() != len(shape):
            raise self.damaged(f"{name} is missing or of the wrong type")
        if any(wanted not in (None, size) for wanted, size in zip(shape, tensor.shape, strict=True)):
            raise self.damaged(f"{name} has the wrong shape, {list(tensor.shape)}")
        return tensor


def _whereabouts(path: Path) -> str:
    if manifest_path(path, CHECKPOINT).exists():
        return "Its run has not finished; repeat the train command with --resume."
    return "Give the folder that `kgdgl train --out` wrote, which holds model.json."
