"""Downloads of the standard public data sets, checked against their published contents."""

import logging
import tempfile
import tomllib
import zipfile
from pathlib import Path, PurePosixPath
from typing import Any

import pooch

from kgdgl.errors import InputError, suggestion

GITHUB = "https://raw.githubusercontent.com"
BENCHMARKS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))

log = logging.getLogger("kgdgl")


def fetch(name: str, cache: str | Path | None = None, mirror: str | None = None) -> Path:
    """The folder `cache/name`, after downloading whatever it lacks. `mirror` takes the place of GitHub."""
    name = name.lower()
    if name not in BENCHMARKS:
        cure = suggestion(name, BENCHMARKS) or f" There are: {', '.join(BENCHMARKS)}."
        raise InputError(f"There is no data set {name!r}.{cure}")
    folder = Path(cache or pooch.os_cache("kgdgl")) / name
    for source in BENCHMARKS[name]["sources"]:
        missing = [
            file for file, checksum in source["files"].items() if not _is_there(folder / file, checksum)
        ]
        if missing:
            _complete(folder, missing, f"{(mirror or GITHUB).rstrip('/')}/{source['folder']}", source)
    return folder


def _is_there(file: Path, checksum: str) -> bool:
    if file.exists() and pooch.file_hash(str(file)) != checksum:
        raise InputError(f"{file} differs from the published file. Move it away to download it afresh.")
    return file.exists()


def _complete(folder: Path, missing: list[str], address: str, source: dict[str, Any]) -> None:
    """Download beside `folder`, so that a file appears under its own name only when it is whole."""
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".download-") as scratch:
        if "archive" in source:
            name, checksum = source["archive"]
            with zipfile.ZipFile(_download(address, name, checksum, scratch)) as archive:
                members = {PurePosixPath(member).name: member for member in archive.namelist()}
                for file in missing:
                    Path(archive.extract(members[file], scratch)).replace(folder / file)
        else:
            for file in missing:
                _download(address, file, source["files"][file], scratch).replace(folder / file)


def _download(address: str, file: str, checksum: str, folder: str) -> Path:
    url, target = f"{address}/{file}", Path(folder, file)
    log.info("Downloading %s", url)
    try:
        pooch.HTTPDownloader()(url, str(target), None)
    except OSError as error:
        raise OSError(f"Could not download {url}: {error}") from None
    if pooch.file_hash(str(target)) != checksum:
        raise OSError(
            f"What came from {url} fails its checksum and was discarded. Try again or use a mirror."
        )
    return target
