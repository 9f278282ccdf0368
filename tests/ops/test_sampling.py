"""The sampling and compaction kernels against their references, bit for bit."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.graph import GraphIndex
from kgdgl.ops import sample_block, sample_fixed
from kgdgl.sampling.padding import numbered

seeds = st.integers(-(2**63), 2**63 - 1)
rows = st.sampled_from([(0, 1), (1, 2), (0, 2)])


@pytest.fixture
def index(device):
    """40 nodes: a hub, a few of middling degree, many small ones, loops, repeated edges and isolated ones."""
    ends = (torch.rand(400, 2, generator=torch.Generator().manual_seed(1)) ** 5 * 37).long()
    triples = torch.stack([ends[:, 0], torch.arange(400) % 7, ends[:, 1]], dim=1)
    return GraphIndex.from_triples(triples.to(device), 40, 8)


@given(nodes=st.lists(st.integers(-2, 41), max_size=40), rows=rows, k=st.integers(1, 70), seed=seeds)
def test_fixed_samples_equal_the_reference(device, index, nodes, rows, k, seed):
    arguments = (*index.incoming[:2], torch.tensor(nodes, dtype=torch.int64, device=device), *rows, k, seed)
    found, expected = sample_fixed.sample_fixed(*arguments), sample_fixed._reference(*arguments)
    assert all(map(torch.equal, found, expected))


@given(
    nodes=st.lists(st.integers(0, 39), max_size=40),
    rows=rows,
    k=st.integers(1, 70) | st.just(-1),
    seed=seeds,
    padded=st.booleans(),
)
def test_block_samples_equal_the_reference(device, index, nodes, rows, k, seed, padded):
    nodes = torch.tensor(nodes, dtype=torch.int64, device=device)
    found = sample_block.sample_messages(index.incoming, nodes, rows, k, seed, padded and k > 0)
    starts = torch.searchsorted(found.target, torch.arange(len(nodes) + 1, device=device))
    expected = sample_block._reference(*index.incoming[:2], nodes, *rows, k, seed, starts, len(found.target))
    assert all(map(torch.equal, found, expected))


@pytest.mark.parametrize("k", [1, 4, 8, 16, 32, 33, 130])
def test_many_strided_nodes_equal_the_reference(device, index, k):
    nodes = torch.randint(40, (2 * (20 + 9000 // k),), device=device)[::2]
    arguments = (*index.incoming[:2], nodes, 0, 2, k, 5)
    assert all(map(torch.equal, sample_fixed.sample_fixed(*arguments), sample_fixed._reference(*arguments)))


@given(
    targets=st.lists(st.integers(0, 60), max_size=12),
    sources=st.lists(st.integers(0, 60), max_size=90),
    stride=st.sampled_from([1, 1000, 2**24]),  # by id, hashed, and hashed with many collisions
)
def test_compaction_numbers_targets_first_and_then_by_appearance(device, targets, sources, stride):
    targets, sources = [node * stride for node in targets], [node * stride for node in sources]
    nodes, local, _ = numbered(
        torch.tensor(targets, dtype=torch.int64, device=device),
        torch.tensor(sources, dtype=torch.int32, device=device),
        61 * stride,
        padded=False,
    )
    expected = targets + [node for node in dict.fromkeys(sources) if node not in targets]
    assert nodes.tolist() == expected
    assert local.tolist() == [expected.index(node) for node in sources]


def test_opcheck(device, index):
    nodes = torch.tensor([0, 39, 3], device=device)
    shared = (*index.incoming[:2], nodes, 0, 2, 4, 9)
    torch.library.opcheck(torch.ops.kgdgl.sample_fixed.default, shared)
    torch.library.opcheck(
        torch.ops.kgdgl.sample_block.default, (*shared, torch.arange(4, device=device) * 4, 12)
    )
    torch.library.opcheck(torch.ops.kgdgl.block_starts.default, (shared[0], nodes, 0, 2, 4))
    torch.library.opcheck(torch.ops.kgdgl.compact.default, (nodes, nodes.int() // 2 + 5, 40))
