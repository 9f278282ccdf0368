"""What the kernels that draw from users' likes must give, beyond equalling their references."""

import pytest
import torch

from kgdgl.ops.labels import item_labels
from kgdgl.ops.like_draws import absent_items, split_in_time, split_likes
from kgdgl.ops.target_losses import target_losses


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


def test_in_time_the_targets_follow_their_history_and_start_among_the_likes_asked(device):
    users, own = torch.tensor([0] * 60 + [1], device=device), likes(device, [7, 2, 9, 4, 5], [3])
    strengths, periods = torch.arange(1.0, 7, device=device), torch.arange(6, device=device).int()
    asked, counts, scales, recency = (
        torch.tensor(part, device=device) for part in ([3, 1], [2, 2], [0.5, 1], [1, 0.5, 0.25])
    )
    found = split_in_time(users, *own, strengths, periods, asked, counts.int(), scales, recency, 2, 1)
    assert torch.cat([part.float() for part in found], 1).unique(dim=0).tolist() == [
        [-1, -1, -1, *(0, 0, 0), 3, 3, *(6, 0), 5, 5],
        [2, 7, -1, *(2, 0.5, 0), 9, 4, *(1.5, 2), 2, 3],
        [4, 9, 2, *(4, 1.5, 0.5), 5, 5, *(2.5, 0), 4, 4],
        [9, 2, 7, *(3, 1, 0.25), 4, 5, *(2, 2.5), 3, 4],
    ]


def test_an_item_that_came_after_the_first_target_is_no_rival(device):
    zeros, ids = torch.zeros(3, 4, device=device), torch.arange(4, device=device).int()
    users, periods = torch.zeros(3, dtype=torch.int64, device=device), ids[:3, None]
    rest = zeros[0], ids, users, *likes(device, [0]), ids, periods
    losses = target_losses(zeros, zeros[:, :1], zeros[:, :1] + 1, *rest)
    assert losses.exp().tolist() == pytest.approx([1, 2, 3])
