"""Splitting labelled graphs, and cross-validating a graph classifier."""

import dataclasses
import logging
import statistics
from typing import Any

import numpy as np
import torch

from kgdgl.classify.classifier import majority_of
from kgdgl.classify.graphs.objective import GraphSplit
from kgdgl.classify.metrics import Tally
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.data.splits import TEST, TRAIN, VALID, Holdout
from kgdgl.errors import InputError
from kgdgl.sampling.graph_batches import GraphSet
from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")
_MAX_HELD_OUT = 5000


def split_of(
    graphs: GraphSet,
    labels: np.ndarray,
    options: GraphClassifierOptions,
    test: np.ndarray | None = None,
    taught: np.ndarray | None = None,
) -> GraphSplit:
    """Parts with the classes in proportion. Given the mask `test`, only validation is carved out.

    The graphs `taught` train, whatever their lot.
    """
    parts = np.full(len(labels), TEST, np.int8)
    rest = np.ones(len(labels), bool) if test is None else ~test
    parts[rest] = Holdout.beside(None, test, options.holdout, options.seed, _MAX_HELD_OUT).by_class(
        labels[rest]
    )
    if taught is not None:
        parts[taught] = TRAIN
    arrays = labels, *(np.flatnonzero(parts == part) for part in (TRAIN, VALID, TEST))
    everything, train, valid, held = (
        torch.tensor(ids, device=graphs.features.device).long() for ids in arrays
    )
    return GraphSplit(graphs, everything, train, valid, held)


def folds_of(labels: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """Each graph's fold. The shuffled graphs of each class are dealt round in turn, however few they are."""
    if folds > len(labels):
        raise InputError(f"{len(labels):,} graphs cannot make {folds} folds. Give fewer --folds.")
    order = np.lexsort((np.random.default_rng(seed).permutation(len(labels)), labels))
    return order.argsort() % folds


def cross_validated(
    graphs: GraphSet, labels: np.ndarray, classes: int, options: GraphClassifierOptions, trials: Trials
) -> tuple[Tally, dict[str, Any]]:
    """The tally of every graph, classified by a model that never saw it, and figures over the folds."""
    folds = folds_of(labels, options.folds, options.seed)
    predicted, majority = np.empty_like(labels), np.empty_like(labels)
    accuracies, curves = [], []
    for fold in range(options.folds):
        test = folds == fold
        predicted[test], curve = _trained_fold(split_of(graphs, labels, options, test), options, trials)
        majority[test] = majority_of(labels[~test])
        accuracies.append(float(np.mean(predicted[test] == labels[test])))
        curves.append(curve or accuracies[-1:])
        log.info("Fold %d of %d: accuracy %.3f.", fold + 1, options.folds, accuracies[-1])
    figures = {
        "folds": options.folds,
        "accuracy_std": statistics.pstdev(accuracies),
        "paper_protocol_accuracy": _best_shared_epoch(curves),
    }
    return Tally.of(labels, predicted, majority, classes), figures


def _trained_fold(split: GraphSplit, options: GraphClassifierOptions, trials: Trials) -> list[Any]:
    """The classes predicted for the fold, and its accuracy at each validation."""
    watched = dataclasses.replace(split, curve=[])

    def measure(module: Any) -> list[Any]:
        return [module.probabilities(split.graphs, split.test).argmax(1).tolist(), watched.curve]

    return trials.measure(watched, options, measure, share=1 / (options.folds + 1))


def _best_shared_epoch(curves: list[list[float]]) -> float:
    """The mean accuracy at the epoch that is best on the folds themselves. It flatters the model."""
    longest = max(map(len, curves))
    return float(np.mean([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves], 0).max())
