"""Writing to a model's folder.

New files get new names; replacing the manifest commits them; then files that no manifest names go.
A kill at any moment leaves the old model or the new one.
"""

import errno
import fcntl
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from torch import Tensor

from kgdgl.errors import InputError
from kgdgl.store.atomic import replacing, sync
from kgdgl.store.manifest import CHECKPOINT, MODEL, PART, manifest_path, manifest_text, unchecked_facts
from kgdgl.store.tensors import Stream, write_tensors

REPORT = "report.html"
_DRAFTS = ".kgdgl-drafts"


def is_ours(path: Path) -> bool:
    """Whether a path is one of the files of a saved model or a checkpoint."""
    named = path.name in (REPORT, f"{MODEL}.json", f"{CHECKPOINT}.json") or bool(PART.fullmatch(path.name))
    return named and _was_written(path.parent)


class Folder:
    """A folder that this process alone may write to. Get one from `claim`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.drafts = path / _DRAFTS

    def has(self, kind: str) -> bool:
        return manifest_path(self.path, kind).exists()

    def draft(self, kind: str, name: str, content: Mapping[str, Tensor | Stream] | pa.Table) -> Path:
        """Write a file that counts for nothing until it is committed."""
        stem = self.drafts / f"{kind}-{name}.{secrets.token_hex(8)}"
        if isinstance(content, pa.Table):
            pq.write_table(content, path := Path(f"{stem}.parquet"), compression="zstd")
        else:
            write_tensors(path := Path(f"{stem}.safetensors"), content)
        return path

    def commit(self, kind: str, facts: dict[str, Any], files: dict[str, Path]) -> dict[str, Path]:
        """Make `files` the folder's model or checkpoint. Returns where they now lie."""
        for path in files.values():
            sync(path)
        with replacing(manifest_path(self.path, kind), self.drafts) as manifest:
            manifest.write_text(manifest_text(facts, files))
            sync(manifest)
            files = {name: path.replace(self.path / path.name) for name, path in files.items()}
            sync(self.path)
        self._sweep(kind, keep=set(files.values()))
        return files

    def remove(self, kind: str) -> None:
        manifest_path(self.path, kind).unlink(missing_ok=True)
        self._sweep(kind, keep=set())

    def _sweep(self, kind: str, keep: set[Path]) -> None:
        for path in self.path.glob(f"{kind}-*"):
            if PART.fullmatch(path.name) and path not in keep:
                path.unlink()


@contextmanager
def claim(path: str | os.PathLike[str], *, reuse: bool) -> Iterator[Folder]:
    """Create and lock a folder. It may already exist if it is empty or, with `reuse`, if we wrote it."""
    folder = Folder(Path(path).expanduser())
    with ExitStack() as stack:
        try:
            created = [parent for parent in (folder.path, *folder.path.parents) if not parent.exists()]
            folder.path.mkdir(parents=True, exist_ok=True)
            stack.enter_context(_locked(folder.path))
            _check_free(folder, reuse)
            stack.callback(_tidy, folder, created)
            shutil.rmtree(folder.drafts, ignore_errors=True)
            folder.drafts.mkdir()
        except FileExistsError as error:
            raise InputError(f"{path} is a file, and a model is a folder. Choose another --out.") from error
        except OSError as error:
            raise InputError(f"Cannot write to {path}: {error.strerror}. Choose another --out.") from error
        try:
            yield folder
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                error.filename = str(path)  # a failed write names no file
            raise


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    # A lock on the folder itself leaves no file behind, and ends with the process however it dies.
    descriptor = os.open(path, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            raise InputError(
                f"Another run is writing to {path}. Wait for it, or choose another --out."
            ) from error
        yield
    finally:
        os.close(descriptor)


def _check_free(folder: Folder, reuse: bool) -> None:
    if all(entry == folder.drafts for entry in folder.path.iterdir()):
        return
    if not _was_written(folder.path):
        raise InputError(
            f"{folder.path} already exists and holds files that kgdgl did not write; "
            "even --overwrite leaves those alone. Choose a new or empty folder for --out."
        )
    if not reuse:
        resume = "--resume to carry on its run, " if folder.has(CHECKPOINT) else ""
        raise InputError(
            f"{folder.path} already exists. Give {resume}--overwrite to replace its model, or another --out."
        )


def _was_written(folder: Path) -> bool:
    marked = any("kgdgl" in unchecked_facts(folder, kind) for kind in (MODEL, CHECKPOINT))
    return marked or any(PART.fullmatch(path.name) for path in folder.glob("*-*"))


def _tidy(folder: Folder, created: list[Path]) -> None:
    shutil.rmtree(folder.drafts, ignore_errors=True)
    with suppress(OSError):  # only folders that stayed empty go
        for path in created:
            path.rmdir()
