"""A manifest: a JSON file with a format version, facts, and the files that belong to it."""

import json
import re
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import kgdgl
from kgdgl.errors import InputError
from kgdgl.store.tensors import damaged

FORMAT = 2
MODEL, CHECKPOINT = "model", "checkpoint"
PART = re.compile(rf"({MODEL}|{CHECKPOINT})-[a-z0-9_]+\.[0-9a-f]{{16}}\.(safetensors|parquet)")
# Reading a larger file whole would defeat mapping it, so only its size is checked.
_CHECKSUM_LIMIT = 256 << 20


@dataclass(frozen=True)
class Manifest:
    path: Path
    facts: dict[str, Any]
    files: dict[str, Path]


def manifest_path(folder: Path, kind: str) -> Path:
    return folder / f"{kind}.json"


def manifest_text(facts: dict[str, Any], files: dict[str, Path]) -> str:
    entries = {name: {"file": path.name, **_signature(path)} for name, path in files.items()}
    whole = {"format": FORMAT, "kgdgl": kgdgl.__version__, **facts, "files": entries}
    return json.dumps(whole, indent=1, default=lambda number: number.item()) + "\n"


def unchecked_facts(folder: Path, kind: str) -> dict[str, Any]:
    """What a manifest of any format says; nothing if it is missing or unreadable."""
    try:
        return _parsed(manifest_path(folder, kind))
    except (OSError, InputError):
        return {}


def read_manifest(folder: Path, kind: str) -> Manifest:
    """Read a manifest, and check that each file it names is inside the folder and intact."""
    path = manifest_path(folder, kind)
    facts = _parsed(path)
    version, entries = facts.get("format"), facts.pop("files", None)
    if isinstance(version, int) and version > FORMAT:
        raise InputError(
            f"{path} has format {version}, from a newer kgdgl; this one reads up to {FORMAT}. Upgrade kgdgl."
        )
    if version not in range(1, FORMAT + 1) or not isinstance(entries, dict):
        raise damaged(path, "it lacks a format version or a list of files")
    return Manifest(path, facts, {name: _checked(path, entry) for name, entry in entries.items()})


def _parsed(path: Path) -> dict[str, Any]:
    try:
        facts = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise damaged(path, f"it is not valid JSON ({error})") from error
    if not isinstance(facts, dict):
        raise damaged(path, "it is not a JSON object")
    return facts


def _checked(manifest: Path, entry: Any) -> Path:
    name = entry.get("file") if isinstance(entry, dict) else entry
    if not isinstance(entry, dict) or not isinstance(name, str) or not PART.fullmatch(name):
        raise damaged(manifest, f"{name!r} is not the name of a model's file")
    path = manifest.parent / name
    if not path.is_file():
        raise damaged(manifest.parent, f"{name} is missing")
    if any(entry.get(key) != value for key, value in _signature(path).items()):
        raise damaged(path, f"its size or checksum is not the one in {manifest.name}")
    return path


def _signature(path: Path) -> dict[str, int]:
    size = path.stat().st_size
    if size > _CHECKSUM_LIMIT:
        return {"bytes": size}
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            checksum = zlib.crc32(chunk, checksum)
    return {"bytes": size, "crc32": checksum}
