import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl import InputError
from kgdgl.ops.known import spread
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.top_k import top_k
from tests.ops.known_lists import as_known, random_lists

shapes = {"rows": st.integers(1, 5), "columns": st.sampled_from([1, 3, 17, 64, 203]), "subset": st.booleans()}


def tied_scores(rows, columns, subset):
    """Non-contiguous scores with many ties, each column's id, and known lists."""
    ids = torch.randperm(3 * columns)[:columns].sort().values if subset else torch.arange(columns)
    return torch.randint(20, (columns, rows)).float().T, ids, random_lists(rows, 3 * columns)


@given(**shapes)
def test_ranks_match_a_plain_count(device, rows, columns, subset):
    scores, ids, lists = tied_scores(rows, columns, subset)
    answers = torch.randint(columns, (rows,))
    ranks = filtered_ranks(
        scores.to(device), answers.to(device), as_known(lists, device), ids.to(device) if subset else None
    )
    for row, known, answer, rank in zip(
        scores.tolist(), lists, answers.tolist(), ranks.tolist(), strict=True
    ):
        rivals = [row[c] for c, i in enumerate(ids.tolist()) if c != answer and i not in known]
        assert rank == 1 + sum(score > row[answer] for score in rivals) + rivals.count(row[answer]) / 2


def test_ties_get_the_mean_rank(device):
    assert filtered_ranks(torch.zeros(1, 9, device=device), torch.tensor([0], device=device)).tolist() == [5]


def test_a_nan_answer_ranks_last(device):
    scores = torch.tensor([[torch.nan, 1, 2]], device=device)
    assert filtered_ranks(scores, torch.tensor([0], device=device)).tolist() == [3]


def test_an_answer_out_of_range_raises():
    with pytest.raises(InputError, match="out of range"):
        filtered_ranks(torch.zeros(1, 3), torch.tensor([3]))


@given(k=st.sampled_from([0, 1, 5, 70]), **shapes)
def test_top_k_matches_a_plain_sort(device, rows, columns, subset, k):
    scores, ids, lists = tied_scores(rows, columns, subset)
    best, found = top_k(scores.to(device), k, as_known(lists, device), ids.to(device) if subset else None)
    for row, known, values, picked in zip(scores.tolist(), lists, best.tolist(), found.tolist(), strict=True):
        order = sorted((c for c, i in enumerate(ids.tolist()) if i not in known), key=lambda c: -row[c])[:k]
        assert picked == order + [-1] * (k - len(order))
        assert values == [row[c] for c in order] + [-torch.inf] * (k - len(order))


def test_opcheck(device):
    scores, known = torch.randn(2, 5, device=device), spread(as_known([[1], [0, 4]], device))
    answers = torch.tensor([0, 3], dtype=torch.int32, device=device)
    torch.library.opcheck(torch.ops.kgdgl.count_rivals.default, (scores, answers, None, *known))
    torch.library.opcheck(torch.ops.kgdgl.top_k.default, (scores, 2, None, *known))
