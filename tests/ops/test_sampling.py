"""The sampling and compaction kernels against their references, bit for bit."""

import pytest
import torch
from hypothesis import example, given
from hypothesis import strategies as st

from kgdgl.doctor.comparisons import serving
from kgdgl.graph import GraphIndex
from kgdgl.ops import backends
from kgdgl.ops.compaction import compact
from kgdgl.sampling.padding import numbered
from kgdgl.sampling.pooling import pool_of

seeds = st.integers(-(2**63), 2**63 - 1)
directions = st.sampled_from(["in", "out", "both"])
id_types = st.sampled_from([torch.int32, torch.int64])


@pytest.fixture
def index(device):
    """40 nodes: a hub, a few of middling degree, many small ones, loops, repeated edges and isolated ones."""
    ends = (torch.rand(400, 2, generator=torch.Generator().manual_seed(1)) ** 5 * 37).long()
    triples = torch.stack([ends[:, 0], torch.arange(400) % 7, ends[:, 1]], dim=1)
    return GraphIndex.from_triples(triples.to(device), 40, 8)


def assert_equals_reference(device, draw):
    found = draw()
    with serving(device.type, backends.REFERENCE):
        torch.testing.assert_close(found, draw(), rtol=0, atol=0)


def pool_for(index, direction, weighted, k):
    prob = (torch.arange(400, device=index.device) % 11) ** 7 if weighted else None
    return pool_of(index, index, direction, prob, isinstance(k, list))


@given(
    nodes=st.lists(st.integers(-2, 41), max_size=40),
    direction=directions,
    k=st.integers(1, 70),
    seed=seeds,
    dtype=id_types,
)
def test_fixed_samples_equal_the_reference(device, index, nodes, direction, k, seed, dtype):
    nodes, pool = torch.tensor(nodes, dtype=torch.int64, device=device), pool_of(index, index, direction)
    assert_equals_reference(device, lambda: pool.fixed(nodes, k, seed, dtype))


@given(
    nodes=st.lists(st.integers(0, 39), max_size=40),
    direction=directions,
    k=st.integers(1, 70) | st.just(-1),
    seed=seeds,
    padded=st.booleans(),
    dtype=id_types,
)
def test_block_samples_equal_the_reference(device, index, nodes, direction, k, seed, padded, dtype):
    nodes, pool = torch.tensor(nodes, dtype=torch.int64, device=device), pool_of(index, index, direction)
    assert_equals_reference(device, lambda: pool.at_most(nodes, k, seed, padded and k > 0, dtype))


@pytest.mark.parametrize(
    ("direction", "weighted", "k"),
    [
        ("in", True, 1),
        ("out", True, 5),
        ("both", True, 17),
        ("both", True, 34),
        ("both", False, [3, 0, 1, 8, 2, 0, 5, 4]),
        ("both", False, [33, 0, 1, 17, 2, 0, 5, 4]),
        ("in", True, [3, 0, 1, 8, 2, 0, 5, 4]),
        ("both", True, [33, 0, 1, 0, 0, 0, 0, 2]),
    ],
)
def test_samples_by_weight_and_by_relation_equal_the_reference(device, index, direction, weighted, k):
    nodes, pool = torch.arange(39, -1, -3, device=device), pool_for(index, direction, weighted, k)
    assert_equals_reference(device, lambda: pool.fixed(nodes, k, 3, torch.int32))
    assert_equals_reference(device, lambda: pool.at_most(nodes, k, 4, padded=k == 5))


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("k", [[-1, 2, 0, -1, 1, 3, 0, 0], [-1, 0] * 4])
def test_relations_that_keep_all_their_edges_equal_the_reference(device, index, weighted, k):
    nodes, pool = torch.arange(9, device=device), pool_for(index, "both", weighted, k)
    assert_equals_reference(device, lambda: pool.at_most(nodes, k, 4, padded=False))


@pytest.mark.parametrize(("k", "weighted"), [(3, True), *((k, False) for k in (1, 4, 8, 16, 32, 33, 130))])
def test_many_strided_nodes_equal_the_reference(device, index, k, weighted):
    nodes = torch.randint(40, (2 * (20 + (1000 if weighted else 9000) // k),), device=device)[::2]
    pool = pool_for(index, "both", weighted, k)
    assert_equals_reference(device, lambda: pool.fixed(nodes, k, 5, torch.int64))


@given(
    targets=st.lists(st.integers(0, 60), max_size=12),
    sources=st.lists(st.integers(-1, 60), max_size=90),
    stride=st.sampled_from([1, 1000, 2**24]),  # by id, by rank in a bitmap, and squeezed together first
)
@example(targets=[], sources=[-1, -1], stride=1)
@example(targets=[3, 3], sources=[-1], stride=1)
def test_compaction_numbers_targets_first_and_then_by_id(device, targets, sources, stride):
    targets, sources = [node * stride for node in targets], [max(node * stride, -1) for node in sources]
    nodes, local, count = compact(
        torch.tensor(targets, dtype=torch.int64, device=device),
        torch.tensor(sources, dtype=torch.int32, device=device),
        61 * stride,
        torch.int32,
        True,
    )
    expected = targets + sorted({*sources} - {*targets, -1})
    assert nodes.tolist() == expected + [-1] * (len(nodes) - count)
    assert local.tolist() == [-1 if node < 0 else expected.index(node) for node in sources]


@pytest.mark.parametrize("num_nodes", [9000, 300_000, 2**30 - 1])
def test_compaction_on_several_threads_equals_the_reference(device, set_threads, num_nodes):
    set_threads(3)
    ids = (torch.rand(13_000, dtype=torch.float64, device=device) ** 2 * num_nodes).long()
    targets, sources = ids[:500], ids[300:].int()
    assert_equals_reference(
        device, lambda: numbered(targets, sources, num_nodes, False, dtype=torch.int64)[:2]
    )


def test_opcheck(device, index):
    nodes, ops = torch.tensor([0, 39, 3], device=device), torch.ops.kgdgl
    pool = pool_for(index, "in", True, 4)
    shared = pool.messages.offsets, nodes, pool.messages.pairs, pool.ends, 0, 2, 4, 9
    torch.library.opcheck(ops.sample_fixed.default, (*shared, None, 4, torch.int32))
    torch.library.opcheck(
        ops.sample_block.default, (*shared, torch.arange(4, device=device) * 4, 12, torch.int64)
    )
    torch.library.opcheck(ops.block_starts.default, (shared[0], nodes, 0, 2, 4))
    torch.library.opcheck(ops.compact.default, (nodes, nodes.int() // 2 + 5, 40, torch.int64, True))
