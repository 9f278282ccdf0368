import numpy as np
import pytest
import torch

from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.objective.history_examples import Splitter

LENGTHS = [0, 1, 2, 8, 40, 700]


@pytest.fixture
def splitter():
    pairs = np.array([(user, item) for user, length in enumerate(LENGTHS) for item in range(length)])
    return Splitter(UserItems.of(pairs, len(LENGTHS)))


def test_no_target_is_in_its_own_history(splitter):
    examples = splitter.split(torch.arange(len(splitter.owners)))
    for user, history, _, targets, weights in zip(*examples[:5], strict=True):
        asked, given = set(targets[weights > 0].tolist()), set(history.tolist()) - {-1}
        assert asked
        assert not asked & given
        assert len(asked | given) == min(LENGTHS[user], splitter.window)


def test_an_epoch_has_as_many_targets_as_a_user_has_likes(splitter):
    examples = splitter.split(torch.arange(len(splitter.owners)))
    counts = torch.zeros(len(LENGTHS)).index_add(
        0, examples.users, (examples.target_weights > 0).sum(1).float()
    )
    assert counts.tolist() == pytest.approx(LENGTHS, rel=0.01)
    assert examples.target_weights.sum(1).mean() == pytest.approx(1)
