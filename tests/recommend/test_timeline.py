"""What a log's times say at a moment, and the examples that are drawn from it."""

import numpy as np
import pytest
import torch

from kgdgl.recommend.data.moment import Ageing, Moment
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.objective.sequences import Sequences

AGEING = Ageing(half_life=10, recency=1.0, span=100)


def timeline(*events, users=2, items=3):
    rows = np.array(events)
    return Timeline.of(rows[:, :2].astype(np.int32), rows[:, 2].astype(float), None, users, items)


def test_a_sale_halves_in_each_half_life_and_a_reorder_counts_only_with_repeats():
    log = timeline((0, 0, 0), (0, 1, 10), (1, 2, 20), (0, 0, 20), (0, 0, 20))
    assert Moment.ending(log, AGEING, repeats=False).trend.tolist() == [0.25, 0.5, 1]
    assert Moment.ending(log, AGEING, repeats=True).trend.tolist() == [1.25, 0.5, 1]


def test_a_like_weighs_less_for_each_later_one_and_ties_share():
    log = timeline((0, 0, 0), (0, 1, 5), (0, 2, 5), (1, 0, 1))
    weights = Moment.ending(log, AGEING, repeats=False).histories(log).weights
    assert weights.tolist() == pytest.approx([1 / 3, 1 / 1.5, 1 / 1.5, 1])


def test_the_past_has_no_later_event():
    past = timeline((0, 0, 0), (0, 1, 5), (0, 0, 5), (1, 2, 1)).before(5)
    assert past.pairs.tolist() == [[0, 0], [1, 2]] and past.last.tolist() == [0, 1]


def test_a_mistyped_year_does_not_age_all_other_sales():
    events = [(0, time % 3, time) for time in range(100)]
    assert timeline(*events).end == timeline(*events, (1, 0, 1e6)).end == 99


def test_an_example_knows_only_what_came_before_its_targets():
    random = np.random.default_rng(0)
    pairs = random.permutation([(user, item) for user in range(8) for item in range(30)])[:150]
    log = timeline(*np.column_stack([pairs, range(150)]), users=8, items=30)
    when = dict(zip(map(tuple, log.pairs.tolist()), log.first, strict=True))
    sequences = Sequences(UserItems.of(log.pairs, 8), log, AGEING, repeats=False, since=-np.inf)
    examples = sequences.split(torch.arange(len(sequences.owners)))
    for user, history, _, targets, weights, periods in zip(
        *(part.tolist() for part in examples), strict=True
    ):
        asked = min(when[user, item] for item, weight in zip(targets, weights, strict=True) if weight)
        assert max(when[user, item] for item in history if item >= 0) < asked
        selling = set(sequences.trends[periods[0]].nonzero()[:, 0].tolist())
        assert selling <= set(pairs[: int(asked), 1])
