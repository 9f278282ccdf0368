"""Replacing a file so that a kill or a full disk leaves the old one or the new one."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


def sync(path: Path) -> None:
    """Wait until a file's bytes, or a folder's list of names, are on disk."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def replacing(path: Path, drafts: Path | None = None) -> Iterator[Path]:
    """A path to write to, with the suffix of `path`, which it replaces if the block succeeds.

    The draft lies beside `path`, or in `drafts`, a folder on the same file system.
    """
    target = path if drafts else path.resolve()  # a user's link stays a link
    draft = (drafts or target.parent) / f".draft-{secrets.token_hex(8)}{path.suffix}"
    try:
        draft.touch()
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        sync(draft)
        draft.replace(target)
        sync(target.parent)
    except OSError as error:
        if error.errno and str(error.filename or draft) == str(draft):
            error.filename = str(path)
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
