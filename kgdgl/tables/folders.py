"""Finding a data set's files in a folder, and opening them."""

import bz2
import gzip
import lzma
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from kgdgl.errors import InputError, suggestion

RDF = {
    ".nt": "N_TRIPLES",
    ".ttl": "TURTLE",
    ".nq": "N_QUADS",
    ".trig": "TRIG",
    ".rdf": "RDF_XML",
    ".owl": "RDF_XML",
}
_OPENERS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_PARTS = {"train": "train(ing)?", "valid": "(val|valid|validation|dev)", "test": "test(ing)?"}
_NOT_DATA = re.compile(r"[._]|~\$|readme|licen[cs]e|thumbs\.db|desktop\.ini|.*\.(md|pdf|html|py)$", re.I)


def path_of(source: Any) -> Path | None:
    """The path that a source names, which must exist; None if the source is data in memory."""
    if not isinstance(source, str | os.PathLike):
        return None
    path = Path(source).expanduser()
    if not os.path.exists(path):  # noqa: PTH110 (Path.exists raises on some names)
        nearby = [entry.name for entry in path.parent.iterdir()] if os.path.isdir(path.parent) else []  # noqa: PTH112
        raise InputError(f"{path} does not exist.{suggestion(path.name, nearby) or ' Check the path.'}")
    return path


def folder_of(source: Any) -> Path | None:
    path = path_of(source)
    return path if path and path.is_dir() else None


def suffix(path: Path) -> str:
    """The lower-case extension, past any compression."""
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).suffix.lower()


def stem(path: Path) -> str:
    return (Path(path.stem) if path.suffix.lower() in _OPENERS else path).stem.lower()


def opened(path: Path) -> Any:
    """The file's bytes as a stream, decompressed."""
    return _OPENERS.get(path.suffix.lower(), open)(path, "rb")


def data_files(folder: Path, suffixes: Sequence[str] = ()) -> list[Path]:
    """A folder's data files, sorted. If some have one of `suffixes`, only those."""
    files = sorted(path for path in folder.iterdir() if path.is_file() and not _NOT_DATA.match(path.name))
    return [path for path in files if suffix(path) in suffixes] or files


def split_files(files: Sequence[Path]) -> dict[str, Path]:
    """The files called train, valid and test, by part. Empty unless there is one for training."""
    found = {}
    for part, pattern in _PARTS.items():
        exact = [path for path in files if re.fullmatch(pattern, stem(path))]
        loose = [path for path in files if re.search(rf"(^|[-_. ]){pattern}(set)?($|[-_. ])", stem(path))]
        if len(fitting := exact or loose) > 1:
            raise InputError(f"{fitting[0].parent} has several {part} files: {listed(fitting)}. Give one.")
        if fitting:
            found[part] = fitting[0]
    return found if "train" in found else {}


def parts(source: Any, valid: Any, test: Any, files: Callable[[Path], list[Path]]) -> tuple[Any, Any, Any]:
    """The training, validation and test sources. A folder's own fill in for those not given."""
    found = _split_of(source, files)
    return (
        found.get("train", source),
        found.get("valid") if valid is None else one_part(valid, "valid", files),
        found.get("test") if test is None else one_part(test, "test", files),
    )


def one_part(source: Any, part: str, files: Callable[[Path], list[Path]]) -> Any:
    """The source itself, or that part's file if the source is a folder of parts."""
    found = _split_of(source, files)
    if found and part not in found:
        raise InputError(f"{source} has no {part} file. Give the file itself.")
    return found.get(part, source)


def _split_of(source: Any, files: Callable[[Path], list[Path]]) -> dict[str, Path]:
    folder = folder_of(source)
    return split_files(files(folder)) if folder else {}


def listed(files: Sequence[Path]) -> str:
    return ", ".join(path.name for path in files[:8]) + (", ..." if len(files) > 8 else "") or "no data files"
