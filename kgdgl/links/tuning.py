"""Choosing what no one value serves on all graphs: the layers' start, and the weight of the N3 penalty."""

import dataclasses
import functools
import logging
from collections.abc import Callable
from typing import TYPE_CHECKING

from kgdgl.links.defaults import FEWEST_TRIED_EPOCHS, MOST_TRIED_TRIPLES, TABLES_SHARE
from kgdgl.links.options import LinkOptions
from kgdgl.own import Own

if TYPE_CHECKING:
    from kgdgl.links.data import LinkData
    from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")

_FIRST, _FACTOR, _MOST_TRIALS = 0.03, 3.0, 6
#: The start and the weight of a run without trials. That start is also the one that a trial may prefer.
_UNTRIED, _UNTRIED_IN_FORMAT_1 = ("structure", _FIRST), ("mean", 0.01)
_STEEPEST = 0.05  # as a share of the best figure
_CLEAR_GAIN = 1.03  # a head start fades in a full run, so it must win a trial by this factor
_TRIAL_DIM, _TRIAL_NEGATIVES, _TRIAL_SHARE = 256, 1024, 0.05


def tuned(data: "LinkData", options: LinkOptions, trials: "Trials") -> LinkOptions:
    """`options` with the start and the weight that do best on validation data in short, narrow runs."""
    assert options.epochs
    safe, untuned = _UNTRIED_IN_FORMAT_1 if trials.began_in_format_1 else _UNTRIED
    if options.regularization is not None and not _start_is_open(options):
        return _started(options, safe)
    tries = options.epochs >= FEWEST_TRIED_EPOCHS and options.loss != "binary" and not trials.were_skipped
    tries &= len(data.train) <= MOST_TRIED_TRIPLES or trials.began_in_format_1
    data = data.with_validation(options) if tries else data
    if not tries or not len(data.valid.rows):
        log.info(
            "Nothing is tuned: trials need facts to hold out, %d epochs, and at most %s triples.",
            *(FEWEST_TRIED_EPOCHS, f"{MOST_TRIED_TRIPLES:,}"),
        )
        return _started(options.filled(regularization=untuned), safe)
    narrow, epochs = narrowed(options), trial_epochs(options)

    @functools.cache
    def score(start: str, step: int) -> float:
        trial = _started(dataclasses.replace(narrow, regularization=_FIRST * _FACTOR**step), start)
        mrr = trials.score(
            data, trial, epochs=epochs, share=_TRIAL_SHARE * (TABLES_SHARE if options.paths else 1)
        )
        log.info("Start %s, regularization %.2g: validation MRR %.4f.", start, trial.regularization, mrr)
        return mrr

    start = options.layer_start or "random"
    if _start_is_open(options) and score("random", 0) * _CLEAR_GAIN < score(safe, 0):
        start = safe
    weight = options.regularization
    if weight is None:
        weight = float(f"{_FIRST * _FACTOR ** peak_of(functools.partial(score, start), _MOST_TRIALS):.2g}")
    log.info("Training with --regularization %g%s.", weight, f" --layer-start {start}" * _has_start(options))
    return _started(options.filled(regularization=weight), start)


def narrowed(options: LinkOptions) -> LinkOptions:
    """The options of a trial."""
    assert options.dim and options.negatives
    # A user's decoder may have weights of one width.
    dim = options.dim if isinstance(options.decoder, Own) else min(options.dim, _TRIAL_DIM)
    return dataclasses.replace(options, dim=dim, negatives=min(options.negatives, _TRIAL_NEGATIVES))


def trial_epochs(options: LinkOptions) -> float:
    assert options.epochs
    return min(options.epochs / 4, 8)


def _start_is_open(options: LinkOptions) -> bool:
    return options.layer_start is None and _has_start(options)


def _has_start(options: LinkOptions) -> bool:
    return options.residual and bool(options.layers)


def _started(options: LinkOptions, start: str) -> LinkOptions:
    """`options` with this start, unless they have one, or no layer to start."""
    options = options.filled(layer_start=start if _has_start(options) else "random")
    # A mean of the neighbours would show the decoder the answer.
    return options.filled(hide_targets=options.layer_start == "mean" and options.loss != "binary")


def peak_of(score: Callable[[int], float], most_calls: int) -> float:
    """Where a function of whole steps peaks: climb from 0, then fit a parabola to the top three.

    Too much weight makes a short run collapse, which says nothing of where the peak is. So a neighbour
    counts as at most `_STEEPEST` below the best.
    """
    scores = {0: score(0)}
    while True:
        best = max(scores, key=scores.__getitem__)
        untried = [step for step in (best + 1, best - 1) if step not in scores]
        if not untried or len(scores) == most_calls:
            break
        scores[untried[0]] = score(untried[0])
    if untried:
        return best
    top = scores[best]
    below, above = (min(top - scores[step], _STEEPEST * abs(top)) for step in (best - 1, best + 1))
    return best + (below - above) / (below + above) / 2 if below + above > 0 else best
