"""Tune a decoder of your own with Optuna, which prunes poor runs. Then save the best model and load it."""

import tempfile
from pathlib import Path

import optuna
import torch

import kgdgl
from kgdgl.synthetic.drugs import write_drugs

DIM = 32


class GatedDecoder(kgdgl.nn.Decoder):
    """A relation scales the head, and a learned gate decides how much of the head passes unchanged."""

    def __init__(self, dropout=0.0):
        super().__init__()
        self.gate = torch.nn.Parameter(torch.zeros(DIM))
        self.dropout = torch.nn.Dropout(dropout)

    def query(self, heads, relations):
        return self.dropout(heads * (relations + self.gate.sigmoid()))


def validation_mrr(trial):
    def prune(report):
        trial.report(report.metrics["mrr"], report.step)
        if trial.should_prune():
            raise optuna.TrialPruned

    model = kgdgl.CompGCN(
        decoder=GatedDecoder(trial.suggest_float("dropout", 0, 0.5)),
        lr=trial.suggest_float("lr", 0.001, 1, log=True),
        regularization=0.03,  # given, so that no trial runs trials of its own
        paths=0,  # the decoder alone, with no path model or layer to make up for it
        layers=0,
        dim=DIM,
        epochs=4,
        batch_size=512,
        validate_every=1,
        seed=trial.number,  # the split stays the same
    )
    model.fit(folder / "edges.tsv", callbacks=[prune]).save(folder / f"trial-{trial.number}")
    return model.metrics["valid"]["mrr"]


with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    write_drugs(folder)  # invented data; put your own file here

    study = optuna.create_study(
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=0),
        pruner=optuna.pruners.MedianPruner(n_startup_trials=2),
    )
    study.optimize(validation_mrr, n_trials=6)

    # A folder holds the decoder's weights, but no code.
    best = kgdgl.load(folder / f"trial-{study.best_trial.number}", decoder=GatedDecoder())
    test = best.evaluate()
    low, high = test["interval"]["mrr"]
    print(f"{study.best_params}: test MRR {test['mrr']:.3f}, with a 95% interval of {low:.3f} to {high:.3f}")
    print(best.predict(relation="treats", tail="7", k=3))
