"""An epoch and the top ten for every user, beside RecBole, on ml-100k with the same sizes and threads."""

import itertools
import json
import logging
import tempfile
from pathlib import Path
from typing import Any

from bench.peers import MissingPeer, Peer
from bench.recommenders.sets import MODELS, files
from bench.results import Row, report
from kgdgl.benchmarks.timing import Timing, side_by_side
from kgdgl.cli.allocator import keep_freed_memory
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.fitting import new_objective
from kgdgl.recommend.model.fixed_fields import new_module
from kgdgl.recommend.objective.problem import RecommendationProblem
from kgdgl.training.batches import Batches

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


def write_atomic_files(folder: Path) -> None:
    """The graph as it is, and every interaction."""
    (folder / "likes").mkdir()
    for role, suffix in ("interactions", "inter"), ("triples", "kg"), ("links", "link"):
        (folder / "likes" / f"likes.{suffix}").symlink_to(files("ml-100k")[role].resolve())


def ours(name: str, options: dict[str, Any]) -> tuple[dict[str, Timing], list[int]]:
    """The timings, and the numbers of likes, users and items that they cover."""
    task = MODELS[name](
        dim=DIM,
        neighbors=NEIGHBORS,
        min_rating=1,
        holdout=0,
        linked_only=True,
        epochs=1,
        device="cpu",
        **options,
    )
    task.fit(**files("ml-100k"))
    data = RecommendationData.read(**files("ml-100k"), options=task.options)
    problem = RecommendationProblem.of(record := Record.of(data), task.options, task.device)
    objective = new_objective(new_module(record, problem.fields, task.options), problem, task.options)
    optimizers, steps = objective.optimizers(), itertools.count()
    batches = Batches(objective.examples, task.options.batch_size, 0, task.device)

    def epoch() -> None:
        for step in itertools.islice(steps, batches.per_epoch):
            objective.loss(batches.rows(step), step).backward()
            for optimizer in optimizers:
                optimizer.step()

    keep_freed_memory()  # as `kgdgl train` does
    timings = side_by_side({"epoch": epoch}, 0.5, rounds=3)
    timings |= side_by_side({"top": task.recommend}, 0.3, rounds=3)
    return timings, [len(data.train), len(data.users), len(data.items)]


def compared(folder: str, name: str, hops: int) -> list[Row]:
    settings = {
        "embedding_size": DIM,
        "neighbor_sample_size": NEIGHBORS,
        "n_iter": hops,
        "train_batch_size": BATCH,
    }
    try:
        theirs = RECBOLE.run(
            "bench.recommenders.recbole_peer", folder, name.replace("-", ""), json.dumps(settings)
        )
    except MissingPeer as why:
        return [{"model": name, "hops": hops, "RecBole": str(why)}]
    rows = []
    for form, options in (
        ("default model", {}),
        ("same model", {"architecture": "paper", "batch_size": BATCH}),
    ):
        timings, shape = ours(name, {"hops": hops, **options})
        if shape != theirs["shape"]:
            raise SystemExit(f"We have {shape} likes, users and items, and RecBole has {theirs['shape']}.")
        for key, work in ("epoch", "an epoch"), ("top", "top ten for all"):
            own, peer = timings[key], Timing(theirs[key])
            names = {"work": f"{work}, {form}", "model": name, "hops": hops}
            rows.append(names | {"kgdgl": own, "RecBole": peer, "ratio": peer.median / own.median})
    return rows


def main() -> None:
    logging.getLogger("kgdgl").setLevel(logging.ERROR)
    with tempfile.TemporaryDirectory() as folder:
        write_atomic_files(Path(folder))
        rows = [row for name in MODELS for hops in (1, 2) for row in compared(folder, name, hops)]
    method = (
        f"The linked films of ml-100k, d = {DIM}, K = {NEIGHBORS}. "
        '"Same model" is the paper architecture: like RecBole, it sets each like against one negative, in '
        f"batches of {BATCH:,}. The default model, of the same sizes, makes each like a target once against "
        "shared negatives. Our top ten leaves out known items and names its rows; RecBole's is "
        "its bare scores and topk, timed on 64 users and scaled to all."
    )
    report("recommender-speed", sorted(rows, key=lambda row: row.get("work", "")), method)


if __name__ == "__main__":
    main()
