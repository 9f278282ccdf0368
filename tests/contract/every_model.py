"""A tiny data set, a way to fit and a question for each kind of model.

python -m tests.contract.every_model keep FOLDER      train and save one of each, with its answers
python -m tests.contract.every_model answer FOLDER    load them, and print their answers as JSON
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import kgdgl

CLASSES = ["CompGCN", "KGCN", "KGNNLS", "NodeClassifier", "GraphClassifier"]
KEPT = Path(__file__).with_name("format_1")


def write_data(folder, grown=False):
    """40 entities in 4 groups. The `grown` data has a few more names, which shift the others' ids."""
    random = np.random.default_rng(0)
    heads, users = random.integers(40, size=300), random.integers(30, size=300)
    tails, items = ((ids + 4 * random.integers(1, 6, size=300)) % 24 for ids in (heads, users))
    tables = {
        "triples.csv": {"head": heads, "relation": [f"r{n % 3}" for n in heads + tails], "tail": tails},
        "likes.csv": {"user": [f"u{n}" for n in users], "item": items},
        "labels.csv": {"entity": np.unique(heads), "label": [f"c{n % 2}" for n in np.unique(heads)]},
    }
    for name, columns in tables.items():
        new = {
            "head": "0",
            "relation": "a",
            "tail": "00",
            "user": "a",
            "item": "00",
            "entity": "00",
            "label": "c0",
        }
        frames = [pd.DataFrame(columns), pd.DataFrame([new] * grown, columns=list(columns))]
        pd.concat(frames[: 1 + grown]).to_csv(folder / name, index=False)
    write_graphs(folder / "graphs")
    return folder


def write_graphs(folder):
    """30 rings of 4 nodes, in TU format."""
    nodes, graphs = np.arange(120), np.arange(30)
    files = {
        "A": np.stack([nodes, nodes // 4 * 4 + (nodes + 1) % 4], axis=1) + 1,
        "graph_indicator": nodes // 4 + 1,
        "node_labels": nodes * (nodes // 4) % 2,
        "graph_labels": graphs % 2,
    }
    folder.mkdir()
    for name, rows in files.items():
        np.savetxt(folder / f"rings_{name}.txt", rows, fmt="%d", delimiter=", ")


def fitted(name, data, options=None, **run):
    files = {
        "CompGCN": ["triples.csv"],
        "NodeClassifier": ["triples.csv", "labels.csv"],
        "GraphClassifier": ["graphs"],
    }.get(name, ["likes.csv", "triples.csv"])
    options = {"dim": 8, "epochs": 4, "batch_size": 16, "threads": 1, "device": "cpu", **(options or {})}
    return getattr(kgdgl, name)(**options).fit(*(data / file for file in files), **run)


def answers(model):
    if model.kind == "compgcn":
        return model.predict(head="3", relation="r1", k=5)
    if model.kind == "node-classifier":
        return model.predict(["3", "4", "5"])
    if model.kind == "graph-classifier":
        with tempfile.TemporaryDirectory() as folder:
            write_graphs(Path(folder, "graphs"))
            return model.predict(Path(folder, "graphs")).head(4)
    return model.recommend(["u1", "u2"], k=3)


def keep(folder):
    with tempfile.TemporaryDirectory() as data:
        write_data(Path(data))
        models = {name: fitted(name, Path(data), {"epochs": 2}) for name in CLASSES}
    for name, model in models.items():
        model.save(folder / name, overwrite=True)
    expected = {name: answers(model).to_dict("list") for name, model in models.items()}
    (folder / "answers.json").write_text(json.dumps(expected, indent=1) + "\n")


def answer(folder):
    found = {name: answers(kgdgl.load(folder / name, device="cpu")).to_dict("list") for name in CLASSES}
    print(json.dumps({"answers": found, "modules": list(sys.modules)}))


if __name__ == "__main__":
    {"keep": keep, "answer": answer}[sys.argv[1]](Path(sys.argv[2]))
