"""The public data sets, as keywords of `fit`, and seeded runs on them."""

import argparse
import logging
import statistics
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any

import torch

import kgdgl
from bench.command import public_data

MODELS = {"KGCN": kgdgl.KGCN, "KGNN-LS": kgdgl.KGNNLS}
#: name: folder, files, options
_SETS: dict[str, tuple[str, dict[str, str], dict[str, Any]]] = {
    "Last.FM": (
        "lastfm",
        {"interactions": "user_artists.dat", "triples": "kg.txt", "links": "item_index2entity_id.txt"},
        {"linked_only": True, "holdout": 0.2},
    ),
    "ml-100k": (
        "ml-100k",
        {"interactions": "ml-100k.inter", "triples": "ml-100k.kg", "links": "ml-100k.link"},
        {"min_rating": 1, "split": "random"},
    ),
    "ml-100k, catalogue": (
        "ml-100k",
        {"interactions": "ml-100k.inter", "items": "ml-100k.item"},
        {"min_rating": 1, "split": "random"},
    ),
}


def files(name: str) -> dict[str, Any]:
    folder, names, _ = _SETS[name]
    return {role: public_data(folder) / file for role, file in names.items()}


def protocol(name: str) -> dict[str, Any]:
    """The options that say which rows are likes, and how they are split."""
    return _SETS[name][2]


def arguments(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--seeds", type=int, default=3, help="how many seeds, from 0; each has its own split")
    parser.add_argument(
        "--workers", type=int, default=1, help="if above 1, that many runs at once, a thread each"
    )
    return parser


def mapped[Job, Result](function: Callable[[Job], Result], jobs: Iterable[Job], workers: int) -> list[Result]:
    if workers == 1:
        _quieten()
        return list(map(function, jobs))
    with ProcessPoolExecutor(workers, get_context("spawn"), _start_worker) as pool:
        return list(pool.map(function, jobs))


def summarised(runs: Sequence[dict[str, float]]) -> dict[str, str]:
    """Each figure's mean and standard deviation over the runs."""
    columns = {name: [run[name] for run in runs] for name in runs[0]}
    return {name: _spread(values, 1 if name == "seconds" else 3) for name, values in columns.items()}


def _spread(values: list[float], digits: int) -> str:
    mean = f"{statistics.mean(values):.{digits}f}"
    return f"{mean} ± {statistics.stdev(values):.{digits}f}" if len(values) > 1 else mean


def _quieten() -> None:
    logging.getLogger("kgdgl").setLevel(logging.WARNING)


def _start_worker() -> None:
    torch.set_num_threads(1)
    _quieten()
