"""Choosing on validation data how fast sales and likes age."""

import logging

import numpy as np
import torch

from kgdgl.recommend.data.moment import Ageing, Moment
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.metrics.exam import Exam, popularity

log = logging.getLogger("kgdgl")

#: What training takes, and what validation may then prefer for answers.
RECENCIES = (0.5, 0.25, 1.0)
_HALF_LIVES = tuple(2.0**-halvings for halvings in range(-3, 9))  # in spans; of equals, the first is taken
_USUAL_HALF_LIFE = 1 / 8
_SECONDS_SINCE_1970 = 1e8, 1e10


def chosen_ageing(timeline: Timeline, exam: Exam, repeats: bool) -> Ageing:
    """With the half-life under which the bestsellers at the timeline's end do best in the exam."""
    first = timeline.first.clip(max=timeline.end)
    span = float(first.max() - np.median(first)) or float(np.ptp(first)) or 1.0

    def figure(ageing: Ageing) -> float:
        bestsellers = popularity(Moment.ending(timeline, ageing, repeats).trend)
        return exam.taken(bestsellers, torch.device("cpu")).merit()

    if not len(exam.users):
        return Ageing(_USUAL_HALF_LIFE * span, RECENCIES[0], span)
    ageing = max((Ageing(share * span, RECENCIES[0], span) for share in _HALF_LIVES), key=figure)
    dated = _SECONDS_SINCE_1970[0] < first.max() < _SECONDS_SINCE_1970[1]
    shown = f"{ageing.half_life / 86400:.3g} days" if dated else f"{ageing.half_life:.3g} units of time"
    log.info("Popularity has a half-life of %s, which validated best.", shown)
    return ageing
