"""Cross-validating a graph classifier."""

import dataclasses
import logging
import statistics
from typing import Any

import numpy as np

from kgdgl.classify.classes import majority_of
from kgdgl.classify.graphs.data import GraphData
from kgdgl.classify.graphs.objective import GraphSplit
from kgdgl.classify.metrics import Tally, without_repeats
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.errors import InputError
from kgdgl.sampling.graph_batches import GraphSet
from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")


def folds_of(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each graph's fold. The shuffled graphs of each class are dealt round in turn, however few they are."""
    if folds > len(labels):
        raise InputError(f"{len(labels):,} graphs cannot make {folds} folds. Give fewer --folds.")
    order = np.lexsort((np.random.default_rng(seed).permutation(len(labels)), labels))
    return order.argsort() % folds


def cross_validated(
    data: GraphData, graphs: GraphSet, options: GraphClassifierOptions, trials: Trials
) -> tuple[Tally, dict[str, Any]]:
    """The tally and the metrics of all graphs, each classified by a model trained on the other folds."""
    labels = data.required_labels()
    folds, repeated = folds_of(labels, options.folds, options.split_seed), np.zeros(len(labels), bool)
    predicted, majority = np.empty_like(labels), np.empty_like(labels)
    accuracies, curves = [], []
    for fold in range(options.folds):
        test = folds == fold
        split = GraphSplit.of(labels, options, test)
        predicted[test], curve = _trained_fold(graphs, split, options, trials)
        majority[test] = majority_of(labels[~test])
        repeated[test] = np.isin(data.digests[test], data.digests[split.train])
        accuracies.append(float(np.mean(predicted[test] == labels[test])))
        curves.append(curve or accuracies[-1:])
        log.info("Fold %d of %d: accuracy %.3f.", fold + 1, options.folds, accuracies[-1])
    tally = Tally.of(labels, predicted, majority, len(data.schema.classes))
    return tally, tally.metrics("cross-validation") | {
        "folds": options.folds,
        "accuracy_std": statistics.pstdev(accuracies),
        "paper_protocol_accuracy": _best_shared_epoch(curves),
        **without_repeats(predicted == labels, repeated),
    }


def _trained_fold(
    graphs: GraphSet, split: GraphSplit, options: GraphClassifierOptions, trials: Trials
) -> list[Any]:
    """The classes predicted for the fold, and its accuracy at each validation."""
    watched = dataclasses.replace(split, curve=[])

    def measure(module: Any) -> list[Any]:
        return [module.classify(graphs, split.test)[1].tolist(), watched.curve]

    return trials.measure(watched, options, measure, share=1 / (options.folds + 1))


def _best_shared_epoch(curves: list[list[float]]) -> float:
    """The mean accuracy at the epoch that is best on the folds themselves. It flatters the model."""
    longest = max(map(len, curves))
    return float(np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], 0).max())
