"""An epoch and the top ten for every user, beside RecBole, on ml-100k with the same sizes and threads."""

import argparse
import functools
import json
import logging
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from bench.peers import MissingPeer, Peer
from bench.recommenders.sets import MODELS, files
from bench.results import Row, report
from bench.steps import briefly, timed_step
from kgdgl.benchmarks.timing import Timing

RECBOLE = Peer(
    "recbole",
    (
        "numpy<2",
        "pandas<3",
        "scipy<1.13",
        "scikit-learn<1.6",
        "colorama",
        "colorlog",
        "pyyaml",
        "tabulate",
        "tensorboard",
        "texttable",
        "tqdm",
    ),
    bare=("recbole==1.2.1",),
)
DIM, NEIGHBORS, BATCH = 64, 8, 2048  # RecBole's default width and batch, and the papers' K
FORMS = {"default model": {}, "same model": {"architecture": "paper", "batch_size": BATCH}}


def ours(name: str, options: dict[str, Any]) -> tuple[dict[str, Timing], list[int]]:
    """The timings, and the numbers of likes, users and items that they cover."""
    every_like = {"min_rating": 1, "split": "random", "holdout": 0, "linked_only": True}
    model = MODELS[name](dim=DIM, neighbors=NEIGHBORS, epochs=1, device="cpu", **every_like, **options)
    fit = functools.partial(model.fit, **files("ml-100k"))
    epoch, summary = timed_step(fit, lambda step: briefly(step, 2.0)).epoch, fit().summary
    shape = [summary[count] for count in ("train", "users", "items")]
    return {"epoch": epoch, "top": briefly(model.recommend, 1.0)}, shape


def recbole(name: str, hops: int) -> dict[str, Any]:
    """RecBole's timings, on the graph as it is and every interaction."""
    sizes = {"embedding_size": DIM, "neighbor_sample_size": NEIGHBORS, "n_iter": hops}
    settings = json.dumps(sizes | {"train_batch_size": BATCH})
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "likes").mkdir()
        for role, suffix in ("interactions", "inter"), ("triples", "kg"), ("links", "link"):
            Path(folder, "likes", f"likes.{suffix}").symlink_to(files("ml-100k")[role].resolve())
        return RECBOLE.run("bench.recommenders.recbole_peer", folder, name.replace("-", ""), settings)


def compared(name: str, hops: int, forms: Iterable[str] = FORMS) -> Iterator[Row]:
    theirs = recbole(name, hops)
    for form in forms:
        timings, shape = ours(name, {"hops": hops, **FORMS[form]})
        if shape != theirs["shape"]:
            raise RuntimeError(f"We have {shape} likes, users and items, and RecBole has {theirs['shape']}.")
        for key, work in ("epoch", "an epoch"), ("top", "top ten for all"):
            own, peer = timings[key], Timing(theirs[key])
            names = {"work": f"{work}, {form}", "model": name, "hops": hops}
            yield names | {"kgdgl": own, "RecBole": peer, "ratio": peer.median / own.median}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hops", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--models", nargs="+", choices=list(MODELS), default=list(MODELS))
    asked = parser.parse_args()
    logging.getLogger("kgdgl").setLevel(logging.ERROR)
    try:
        rows = [row for name in asked.models for hops in asked.hops for row in compared(name, hops)]
    except MissingPeer as why:
        rows = [{"RecBole": str(why)}]
    method = (
        f"The linked films of ml-100k, d = {DIM}, K = {NEIGHBORS}. "
        '"Same model" is the paper architecture: like RecBole, it sets each like against one negative, in '
        f"batches of {BATCH:,}. The default model, of the same sizes, makes each like a target once against "
        "shared negatives. Our epoch is scaled from its steps. "
        "Our top ten leaves out known items and names its rows; RecBole's is "
        "its bare scores and topk, timed on 64 users and scaled to all."
    )
    report("recommender-speed", sorted(rows, key=lambda row: row.get("work", "")), method)


if __name__ == "__main__":
    main()
