"""What the kernels that draw from users' likes must give, beyond equalling their references."""

import pytest
import torch

from kgdgl.ops.labels import item_labels
from kgdgl.ops.like_draws import absent_items, split_likes


def likes(device, *lists):
    offsets = torch.tensor([0, *map(len, lists)]).cumsum(0)
    items = torch.tensor([item for part in lists for item in part], dtype=torch.int32)
    return offsets.to(device), items.to(device)


def test_absent_items_are_even_among_those_that_a_user_lacks(device):
    users, own = torch.arange(3, device=device), likes(device, [0, 2, 3, 6], range(7), [])
    some, none, every = absent_items(users, *own, 7, 1400, 5).cpu()
    assert some.bincount(minlength=7).tolist() == pytest.approx([0, 467, 0, 0, 467, 467, 0], rel=0.15)
    assert none.unique().tolist() == [-1]
    assert every.bincount().tolist() == pytest.approx([200] * 7, rel=0.25)


def test_each_like_is_as_often_a_target_and_keeps_its_strength(device):
    users, strengths = torch.zeros(400, dtype=torch.int64, device=device), torch.arange(1.0, 9, device=device)
    rule = torch.tensor([2], dtype=torch.int32, device=device), torch.tensor([0.5], device=device), 5, 3, 1
    history, weights, targets, asked = split_likes(users, *likes(device, range(8)), strengths, *rule)
    assert torch.equal(weights, history + 1.0) and (history >= 0).sum(1).unique().tolist() == [3]
    assert torch.equal(asked[:, :2], (targets[:, :2] + 1) / 2) and not asked[:, 2].any()
    assert targets[:, :2].flatten().bincount().tolist() == pytest.approx([100] * 8, rel=0.3)


@pytest.mark.parametrize("limit", [90, 10**6], ids=["by a table", "by a search"])
def test_labels_are_each_users_own(device, limit):
    nodes = torch.tensor([[-1, 3, limit], [3, 5, 89], [5, 3, limit + 7]], dtype=torch.int32, device=device)
    found = item_labels(nodes, torch.tensor([0, 1, 0], device=device), *likes(device, [3], [5, 89]), limit)
    assert found.nan_to_num(-1).tolist() == [[0, 1, -1], [0, 1, 1], [0, 1, -1]]
