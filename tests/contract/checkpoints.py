"""Runs of each kind that were interrupted part of the way through.

python -m tests.contract.checkpoints FOLDER      write one of each
"""

import contextlib
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import pandas as pd

from kgdgl.training.run import Run
from tests.contract.every_model import CLASSES, fitted, write_data

KEPT = Path(__file__).with_name("format_1_checkpoints")
RUNS = {name: (name, {}) for name in CLASSES} | {
    "KGCN-paper": ("KGCN", {"architecture": "paper"}),
    "KGCN-dislikes": ("KGCN", {}),
    "KGCN-dislikes-weights": ("KGCN", {"event_weights": "view=2", "min_rating": 2}),
    "KGCN-holdout-0": ("KGCN", {"holdout": 0}),
    "CompGCN-features": ("CompGCN", {}),
    "NodeClassifier-extreme-features": ("NodeClassifier", {}),
}


def resumed(run, data, out):
    name, options = RUNS[run]
    if "dislikes" in run:
        data = with_dislikes(data, run)
    features = pd.DataFrame({"entity": range(20), "size": range(20), "odd": [0, 1] * 10})
    if "extreme" in run:
        features = features.assign(size=features["size"] * 1e3 + 1.7e9, odd=[999999, *features["odd"][1:]])
    given = {"features": features} if run.endswith("features") else {}
    return fitted(name, data, {"dim": 4, "checkpoint_seconds": 0, **options}, out=out, resume=True, **given)


def with_dislikes(data, run):
    """A copy with low ratings, returns, likes that are taken back, and events of no known weight."""
    likes = pd.read_csv(data / "likes.csv")
    events = ["view", "purchase", "dislike", "not_liked", "order_failed", "downvote", "view"]
    rows = likes.index.to_numpy()
    likes = likes.assign(event=[events[row % 7] for row in rows], rating=1 + rows % 5, quantity=rows % 4 - 1)
    (folder := data / run).mkdir(exist_ok=True)
    likes.assign(plays=rows % 9).iloc[:, : 5 + ("weights" in run)].to_csv(folder / "likes.csv", index=False)
    shutil.copy(data / "triples.csv", folder)
    return folder


def stopping(self, files, checkpoint=Run.checkpoint):
    checkpoint(self, files)
    if (position := self.notes["position"]) and position["step"] > 1 and "state" in files:
        raise KeyboardInterrupt


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as data, mock.patch.object(Run, "checkpoint", stopping):
        write_data(Path(data))
        for run in RUNS:
            with contextlib.suppress(KeyboardInterrupt):
                resumed(run, Path(data), Path(sys.argv[1], run))
