import copy

import pytest
import torch
from torch import nn
from torch.nn import functional
from torch.profiler import profile

from kgdgl import InputError
from kgdgl.graph import GraphIndex
from kgdgl.nn import CompGCNConv, KGCNConv
from kgdgl.sampling import sample_blocks


def propagated(index, values):
    """A sum that depends on every part of a message."""
    terms = values[index.source] * (1 + index.relation) / (1 + index.degrees[index.source])
    weighted = terms if index.weights is None else terms * index.weights
    return values[: index.num_targets].index_add(0, index.target, weighted)


def encoded(index, nodes, values, fanouts, **settings):
    inputs, blocks = sample_blocks(index, nodes, fanouts, **settings)
    values = values[inputs]
    for block in blocks:
        values = propagated(block, values)
    return values


@pytest.mark.parametrize("k", [-1, 400])
def test_a_fan_out_that_takes_everything_equals_the_whole_graph(device, index, k):
    index, values = index.to(device), torch.rand(50, device=device)
    nodes = torch.tensor([49, 30, 0, 30], device=device)
    whole = propagated(index, propagated(index, values))[nodes]
    torch.testing.assert_close(encoded(index, nodes, values, [k, k], padded=False), whole)


def test_the_sampled_sum_is_unbiased(index):
    nodes, values = torch.arange(45), torch.rand(50)
    sums = torch.stack([encoded(index, nodes, values, [4], seed=seed) for seed in range(600)])
    error = (sums.mean(0) - propagated(index, values)[nodes]).abs()
    assert (error <= 4 * sums.std(0) / 600**0.5 + 1e-4).all()
    assert (sums.std(0) > 0.01).sum() == (index.degrees > 4).sum()


def test_a_node_keeps_at_most_k_distinct_messages_which_name_their_edges(device, triples, index):
    index, nodes = index.to(device), torch.arange(50, device=device).flip(0)
    _, (block,) = sample_blocks(index, nodes, [5], seed=0, padded=False)
    assert torch.equal(torch.bincount(block.target, minlength=50), index.degrees[nodes].clamp(max=5).long())
    assert len(block.messages.unique()) == len(block.messages)
    assert torch.equal(index.source[block.messages].long(), block.nodes[block.source])
    assert torch.equal(index.target[block.messages].long(), block.nodes[block.target])
    assert torch.equal(triples.to(device)[block.messages % 300, 1], block.relation.long() % 3)


def test_the_last_fan_out_is_for_the_nodes_asked_for(index):
    inputs, (first, last) = sample_blocks(index, torch.tensor([0]), [2, 7], seed=0)
    assert len(last.source) == 7
    assert torch.bincount(first.target).max() == 2
    assert torch.equal(inputs[: first.num_targets], last.nodes)


def test_padded_blocks_give_the_same_sum(device, index):
    index, nodes, values = (
        index.to(device),
        torch.arange(0, 50, 7, device=device),
        torch.rand(50, device=device),
    )
    sums = [encoded(index, nodes, values, [3, 6], seed=1, padded=padded) for padded in (True, False)]
    torch.testing.assert_close(*sums)


@pytest.mark.parametrize("norm", ["none", "right", "both", "log"])
@pytest.mark.parametrize("momentum", [0.1, None])
def test_padding_counts_in_no_norm_of_a_layer(device, index, norm, momentum):
    index, nodes = index.to(device), torch.tensor([49, 0, 7, 30, 7], device=device)
    table, first_relations = torch.randn(50, 4, device=device), torch.randn(6, 4, device=device)
    stack, results = nn.ModuleList(CompGCNConv(4, 4, norm=norm) for _ in range(3)).to(device), []
    for padded in True, False:
        convs, relations = copy.deepcopy(stack), first_relations
        inputs, blocks = sample_blocks(index, nodes, [2, 3, 4], seed=1, padded=padded)
        vectors = functional.embedding(inputs, table.requires_grad_())
        for conv, block in zip(convs, blocks, strict=True):
            conv.batch_norm.momentum = momentum
            vectors, relations = conv(block, vectors, relations)
        grads = torch.autograd.grad(vectors[0].sum() + relations.sum(), [table, *convs.parameters()])
        results.append([vectors, grads, convs.state_dict(), inputs.unique()])
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


def test_padding_grows_no_faster_than_the_graph_allows(index):
    inputs, blocks = sample_blocks(index, torch.arange(8), [8] * 4, padded=True)
    assert len(inputs) <= 8 + 4 * 50
    assert len(inputs[blocks[0].real]) == len(inputs.unique())


def test_padding_has_no_say_in_a_users_attention(index):
    conv, table, scores = KGCNConv(4, 4, activation=None), torch.randn(50, 4), torch.tensor([200.0, 0, 1])
    drawn = (sample_blocks(index, torch.arange(50), [4], seed=1, padded=padded) for padded in (True, False))
    torch.testing.assert_close(*(conv(block, table[inputs], scores) for inputs, (block,) in drawn))


def test_an_excluded_edge_is_gone_in_both_directions(index):
    _, (block,) = sample_blocks(index, torch.arange(50), [-1], exclude=torch.arange(0, 300, 2))
    assert sorted(block.messages.tolist()) == list(range(1, 600, 2))


def test_no_nodes_no_layers_and_no_edges(device, index):
    nodes = torch.tensor([1, 0], device=device)
    assert len(sample_blocks(index.to(device), nodes[:0], [2, -1])[0]) == 0
    assert sample_blocks(index.to(device), nodes, [])[1] == []
    bare = GraphIndex.from_triples(nodes.new_empty(0, 3), 2, 1)
    assert sample_blocks(bare, nodes, [2, 2], padded=True)[0].tolist() == [1, 0]


def test_a_small_block_of_a_large_graph_allocates_little(triples):
    index = GraphIndex.from_triples(triples * torch.tensor([20_000, 1, 20_000]), 1_000_000, 3)
    sample_blocks(index, torch.tensor([0]), [1])
    with profile(profile_memory=True) as recorded:
        sample_blocks(index, torch.tensor([0, 20_000]), [4, 4])
    assert 0 < max(event.cpu_memory_usage for event in recorded.events()) < 10_000


@pytest.mark.parametrize(
    ("node", "fanouts"), [(50, [2]), (-1, [2]), (0, [0]), (0, [-2]), (0, 8), (0, [1] * 17)]
)
def test_bad_input_raises(index, node, fanouts):
    with pytest.raises(InputError):
        sample_blocks(index, torch.tensor([node]), fanouts)
