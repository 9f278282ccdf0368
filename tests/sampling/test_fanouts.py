"""A fan-out for each relation."""

import collections

import dgl
import pytest
import torch

from kgdgl import InputError
from kgdgl.sampling import FixedNeighborSampler, sample_blocks, sample_fixed


@pytest.fixture
def graph(triples):
    return dgl.heterograph({("n", f"r{r}", "n"): tuple(triples[r::3, ::2].T) for r in range(3)}, {"n": 50})


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("direction", ["in", "both"])
def test_each_relation_has_its_own_columns_drawn_by_the_usual_rule(device, triples, direction, weighted):
    graph, known = dgl.graph((triples[:, 0], triples[:, 2]), num_nodes=50), collections.defaultdict(list)
    prob = (torch.arange(300) % 4).float() if weighted else None
    for head, relation, tail in triples[prob > 0 if weighted else ...].tolist():
        known[tail, relation].append((head, relation))
        known[head, relation] += [(tail, relation + 3)] * (direction == "both")
    nodes, k = torch.arange(50, device=device), {2: 4, 1: 0, 0: 2}
    out = sample_fixed(graph, nodes, k, direction=direction, etypes=triples[:, 1], prob=prob)
    assert out.nodes.shape == (50, 6)
    for node, row in enumerate(torch.stack(out, dim=2).tolist()):
        for relation, part in (0, row[:2]), (2, row[2:]):
            drawn, own = collections.Counter(map(tuple, part)), known[node, relation]
            assert set(drawn) <= set(own or [(-1, -1)])
            assert len(own) < len(part) or drawn <= collections.Counter(own)


def test_several_node_types_give_ids_within_the_type():
    graph = dgl.heterograph({("user", "likes", "film"): ([2], [1]), ("genre", "of", "film"): ([3], [1])})
    out = sample_fixed(graph, {"film": [1, 0]}, {"likes": 1, ("genre", "of", "film"): 2})
    assert out.nodes["film"].tolist() == [[3, 3, 2], [-1, -1, -1]]
    assert out.relations["film"].tolist() == [[0, 0, 1], [-1, -1, -1]]


def test_blocks_have_as_many_edges_of_each_type_as_dgls(graph):
    fanouts, seeds = [5, {"r0": 2, "r1": 0, "r2": -1}], torch.tensor([3, 0, 49, 20])
    inputs, _, (first, ours) = FixedNeighborSampler(fanouts, "in").sample(graph, seeds)
    (theirs,) = dgl.dataloading.NeighborSampler(fanouts[1:]).sample(graph, seeds)[2]
    assert max(sum(first.in_degrees(etype=name) for name in graph.etypes)) == 5
    for name in graph.etypes:
        assert torch.equal(ours.in_degrees(etype=name), theirs.in_degrees(etype=name))
        ends = graph.find_edges(ours.edges[name].data[dgl.EID], name)
        assert torch.equal(inputs[torch.stack(ours.edges(etype=name))], torch.stack(ends))


def test_a_relations_weights_add_up_to_its_degree(device, index):
    index, nodes = index.to(device), torch.arange(50, device=device)
    _, (block,) = sample_blocks(index, nodes, [{0: 1, 1: 3, 2: -1}], padded=True)
    found = torch.bincount(3 * block.target + block.relation % 3, block.weights, 150)
    torch.testing.assert_close(
        found, torch.bincount(3 * index.target + index.relation % 3, None, 150).float()
    )
    assert sample_blocks(index, nodes[:0], [{0: 1, 1: 3, 2: -1}])[1][0].num_edges == 0
    assert sample_fixed(index, nodes[:0], {0: 1, 1: 3, 2: 0}).nodes.shape == (0, 4)


@pytest.mark.parametrize(
    ("k", "message"),
    [
        ({"r0": 1, "r1": 1}, "'r2'.* has no fan-out"),
        ({"r0": 1, "r1": 1, "r22": 1}, "'r22'.*'r2'"),
        ({0: 1, 1: 1, 3: 1}, "below 3"),
        ({0: 1, 1: 1, 2: -1}, "from 0 to 4,096"),
        ({0: 1, 1: 1, 2: 10**9}, "from 0 to 4,096"),
        ({0: 0, 1: 0, 2: 0}, "0 for every relation"),
        ([1, 1, 1], "whole number"),
    ],
)
def test_bad_fan_outs_raise(graph, k, message):
    with pytest.raises(InputError, match=message):
        sample_fixed(graph, [0], k)
