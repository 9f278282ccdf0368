"""Train a recommender from two DataFrames, and serve a known user and a new one."""

import tempfile
from pathlib import Path

import pandas as pd

import kgdgl
from kgdgl.synthetic.films import write_films

with tempfile.TemporaryDirectory() as scratch:
    write_films(Path(scratch))  # invented data; put your own tables here
    catalogue = pd.read_csv(Path(scratch, "catalogue.csv"))
    clicks = pd.read_csv(Path(scratch, "clicks.csv"))

model = kgdgl.KGNNLS(dim=32, epochs=5).fit(clicks, items=catalogue)
print(f"Recall@10 {model.metrics['recall@10']:.2f}; bestsellers {model.metrics['baseline']['recall@10']:.2f}")

best = model.recommend(["viewer-001"], k=5)
print(best)
print(model.explain("viewer-001", best["item"][0], k=3))

newcomer = pd.DataFrame({"user": "newcomer", "item": catalogue["item"][:2]})
print(model.recommend(history=newcomer, k=5))
