import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.recommend.data.item_nodes import node_triples, without_dead_ends
from kgdgl.recommend.data.user_items import UserItems

LIKES = st.lists(st.sets(st.integers(0, 7)), min_size=1, max_size=4).filter(any)


def rows_of(likes):
    pairs = [(user, item) for user, items in enumerate(likes) for item in items]
    return UserItems.of(np.array(pairs[::-1] + pairs[:1]), len(likes)), torch.arange(len(likes))


@given(LIKES)
def test_negatives_cover_evenly_all_that_a_user_has_not_liked(likes):
    rows, users = rows_of(likes)
    drawn = rows.absent(users[:, None], 8, (torch.arange(840) + 0.5) / 840)
    for items, found in zip(likes, drawn, strict=True):
        values, counts = found.unique(return_counts=True)
        assert values.tolist() == (sorted(set(range(8)) - items) or [-1])
        assert counts.min() == counts.max()


@given(LIKES)
def test_membership(device, likes):
    rows, users = rows_of(likes)
    asked = torch.arange(-1, 8, device=device).expand(len(users), -1)
    assert rows.to(device).contains(users.to(device), asked).tolist() == [
        [item in items for item in range(-1, 8)] for items in likes
    ]


@given(LIKES, st.integers(1, 9))
def test_a_window_holds_no_item_twice(likes, size):
    rows, users = rows_of(likes)
    for items, found, weights in zip(likes, *rows.window(users, size), strict=True):
        kept = set(found[found >= 0].tolist())
        assert kept <= items
        assert len(kept) == weights.sum() == min(size, len(items))


def test_items_take_over_their_entities_edges():
    found = node_triples(torch.tensor([[0, 5, 1], [2, 6, 0]]), torch.tensor([0, -1, 0]), 3)
    assert sorted(found.tolist()) == [[0, 5, 4], [2, 5, 4], [5, 6, 0], [5, 6, 2]]


def test_only_entities_with_one_neighbour_are_dead_ends():
    triples = torch.tensor([[0, 0, 2], [1, 0, 2], [0, 0, 3], [3, 1, 0]])
    assert without_dead_ends(triples, 2, 4).tolist() == triples[:2].tolist()
