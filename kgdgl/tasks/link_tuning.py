"""Choosing the weight of the N3 penalty, whose best value differs tenfold and more between graphs."""

import dataclasses
import logging
import math
from collections.abc import Callable
from typing import TYPE_CHECKING

from kgdgl.options.links import LinkOptions

if TYPE_CHECKING:
    from kgdgl.data.link_data import LinkData
    from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")

_START, _FACTOR, _MOST_TRIALS = 0.03, 3.0, 6
_UNTUNED = 0.01
_TRIAL_DIM, _TRIAL_NEGATIVES, _TRIAL_SHARE = 256, 1024, 0.05
_FEWEST_EPOCHS = 8  # a shorter run hardly overfits, and trials would take longer than it does


def tuned(data: "LinkData", options: LinkOptions, trials: "Trials") -> LinkOptions:
    """`options` with the regularisation that does best on validation data in short, narrow runs."""
    assert options.dim and options.epochs and options.negatives
    if options.regularization is not None:
        return options
    if not len(data.valid.rows) or options.epochs < _FEWEST_EPOCHS or options.loss == "binary":
        log.info(
            "Regularization %g, untuned: trials need validation data and %d epochs.", _UNTUNED, _FEWEST_EPOCHS
        )
        return options.filled(regularization=_UNTUNED)
    narrow = dataclasses.replace(
        options, dim=min(options.dim, _TRIAL_DIM), negatives=min(options.negatives, _TRIAL_NEGATIVES)
    )
    epochs = min(options.epochs / 4, 8)

    def score(step: int) -> float:
        weight = _START * _FACTOR**step
        mrr = trials.score(data, narrow.filled(regularization=weight), epochs=epochs, share=_TRIAL_SHARE)
        log.info("Regularization %.2g: validation MRR %.4f.", weight, mrr)
        return mrr

    weight = float(f"{_START * _FACTOR ** peak_of(score, _MOST_TRIALS):.2g}")
    log.info("Chose --regularization %g.", weight)
    return options.filled(regularization=weight)


def peak_of(score: Callable[[int], float], most_calls: int) -> float:
    """Where a function of whole steps peaks: climb from 0, then fit a parabola to the top three.

    The parabola may only move it up. Too much weight makes a short run collapse, which would drag the peak
    down, while the full run can take more weight than a trial.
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
    below, above = scores[best] - scores[best - 1], scores[best] - scores[best + 1]
    return best + (below - above) / (below + above) / 2 if above < below < math.inf else best
