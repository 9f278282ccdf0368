import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.ops.grouping import grouped
from kgdgl.ops.sorting import sorted_ids


@given(keys=st.lists(st.integers(0, 6), max_size=40), dtype=st.sampled_from([torch.int32, torch.int64]))
def test_rows_keep_the_given_order(device, keys, dtype):
    columns = torch.tensor([[key, i, -i] for i, key in enumerate(keys)], dtype=dtype).view(-1, 3).to(device)
    rows = grouped(*columns.unbind(1), 8)
    order = sorted(range(len(keys)), key=keys.__getitem__)
    assert rows.order.tolist() == order
    assert rows.pairs.tolist() == [[i, -i] for i in order]
    assert rows.offsets.tolist() == [sum(key < row for key in keys) for row in range(9)]


@pytest.mark.parametrize("size", [4500, pytest.param(1 << 20, marks=pytest.mark.large)])
def test_threads_share_a_large_input(device, size):
    keys = torch.randint(1000, (size,), device=device)
    rows = grouped(keys, keys, keys, 1000)
    assert torch.equal(rows.order.long(), keys.argsort(stable=True))
    assert torch.equal(rows.offsets.diff(), keys.bincount(minlength=1000))


def test_columns_of_unequal_length_are_refused():
    with pytest.raises(RuntimeError):
        grouped(torch.zeros(3), torch.zeros(2), torch.zeros(3), 1)


def test_opcheck(device):
    keys = torch.tensor([2, 0, 2], dtype=torch.int32, device=device)
    torch.library.opcheck(torch.ops.kgdgl.group_by.default, (keys, keys + 1, keys + 2, 4))


@given(st.lists(st.integers(-1, 3) | st.integers(0, 5000) | st.integers(0, 2**63 - 3), max_size=40))
def test_ids_are_sorted_stably(device, ids):
    ids, limit = torch.tensor(ids, dtype=torch.int64, device=device), max(ids, default=0) + 1
    assert all(map(torch.equal, sorted_ids(ids, limit), ids.sort(stable=True)))
