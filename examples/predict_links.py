"""Train a link predictor on a typed graph, save it, and rank drugs for a disease."""

import tempfile
from pathlib import Path

import kgdgl
from kgdgl.synthetic.drugs import write_drugs

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    write_drugs(folder)  # invented data; put your own files here

    model = kgdgl.CompGCN(dim=32, epochs=6, target_relation="treats")
    model.fit(folder / "edges.tsv", names=folder / "names.tsv")
    print(f"MRR {model.metrics['mrr']:.2f}, against {model.metrics['baseline']['mrr']:.2f} for the baseline")
    model.save(folder / "model")

    model = kgdgl.load(folder / "model")
    candidates = model.predict(relation="treats", tail="7", k=5)
    print(candidates[["head_title", "relation", "tail_title", "score"]])
    print(model.explain(candidates["head"][0], "treats", "7", k=3))
