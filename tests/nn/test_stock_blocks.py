"""What the layers make of blocks from DGL's own samplers: each edge is one message, and none is added."""

import dgl
import pytest
import torch
from dgl.dataloading import LaborSampler, MultiLayerFullNeighborSampler, NeighborSampler

from kgdgl import InputError
from kgdgl.nn import CompGCNConv, KGCNConv, KGNNLSConv, LabelSmoothness
from kgdgl.sampling import FixedNeighborSampler

SEEDS = torch.tensor([7, 0, 19, 3])


@pytest.fixture
def graph():
    """20 nodes, the last without edges, and 3 relations."""
    graph = dgl.graph(tuple(torch.randint(19, (2, 90))), num_nodes=20)
    graph.edata["etype"] = torch.arange(90) % 3
    return graph


def with_inverses(graph):
    both = dgl.add_reverse_edges(graph, exclude_self=False)
    both.edata["etype"] = torch.cat([graph.edata["etype"], graph.edata["etype"] + 3])
    both.ndata["_DEGREE"] = both.in_degrees()
    return both


def by_the_formula(conv, block, nodes, relations, etypes):
    (source, target), count = block.edges(), block.num_dst_nodes()
    degrees = torch.cat([block.in_degrees(), block.out_degrees()[count:]]).clamp(min=1)
    scales = (degrees[source] * degrees[target]).rsqrt()
    messages = scales[:, None] * (nodes[source] - relations[etypes]) @ conv.weight_out
    return ((nodes[:count] - conv.self_relation) @ conv.weight_self).index_add(0, target, messages)


@pytest.mark.parametrize(
    "sampler", [NeighborSampler([3]), NeighborSampler([3], fused=False), LaborSampler([3])]
)
def test_each_edge_is_a_message_and_degrees_are_the_blocks(device, graph, sampler, set_threads):
    set_threads(2)  # on one, DGL does not fuse
    inputs, _, (block,) = sampler.sample(graph, SEEDS)
    conv = CompGCNConv(4, 5, "sub", batch_norm=False, activation=None)
    given, etypes = (torch.randn(len(inputs), 4), torch.randn(6, 4)), block.edata["etype"]
    expected = by_the_formula(conv, block, *given, etypes)
    found = conv.to(device)(block, *(part.to(device) for part in given), etypes=etypes)[0]
    torch.testing.assert_close(found.cpu(), expected)


@pytest.mark.parametrize("norm", ["none", "right", "log", "both"])
def test_full_blocks_of_a_graph_with_its_inverses_give_the_whole_graphs_result(graph, norm):
    both, conv = with_inverses(graph), CompGCNConv(4, 4, norm=norm, batch_norm=False)
    if norm != "both":
        del both.ndata["_DEGREE"]
    inputs, _, blocks = MultiLayerFullNeighborSampler(2).sample(both, SEEDS)
    whole = torch.randn(20, 4), torch.randn(6, 4)
    part = whole[0][inputs], whole[1]
    for block in blocks:
        whole = conv(graph, *whole, etypes=graph.edata["etype"])
        part = conv(block, (part[0], part[0][: block.num_dst_nodes()]), part[1], etypes=block.edata["etype"])
    torch.testing.assert_close(part[0], whole[0][SEEDS])


@pytest.mark.parametrize("sampler", [NeighborSampler([-1]), FixedNeighborSampler([-1], "in")])
def test_a_heterographs_block_gives_the_part_that_its_in_edges_make(sampler):
    names = ("a", "x", "b"), ("b", "y", "b"), ("c", "z", "a")
    graph = dgl.heterograph(
        {name: tuple(torch.randint(9, (2, 30))) for name in names}, dict.fromkeys("abc", 9)
    )
    conv, relations = CompGCNConv(4, 5, norm="none", batch_norm=False), torch.randn(6, 4)
    nodes, asked = {name: torch.randn(9, 4) for name in "abc"}, {"b": SEEDS[:2], "a": SEEDS[3:]}
    inputs, _, (block,) = sampler.sample(graph, asked)
    found = conv(block, {name: nodes[name][ids] for name, ids in inputs.items()}, relations)[0]
    whole = conv(graph, nodes, relations, edge_weight=(torch.arange(180) < 90).float())[0]
    for name, ids in asked.items():
        torch.testing.assert_close(found[name], whole[name][ids])


@pytest.mark.parametrize("kind", [KGCNConv, KGNNLSConv])
@pytest.mark.parametrize("ours", [False, True])
def test_a_users_layer_gives_the_whole_graphs_result(graph, kind, ours):
    """KGNN-LS does so where the edges that an outer node has in the block score as its others do."""
    conv, nodes, etypes = kind(4, 5, activation=None), torch.randn(20, 4), graph.edata["etype"]
    sampler = FixedNeighborSampler([-1]) if ours else NeighborSampler([-1])
    for seeds, scores in (graph.nodes(), torch.randn(3)), (SEEDS, torch.full((3,), 0.7)):
        inputs, _, (block,) = sampler.sample(graph if ours else with_inverses(graph), seeds)
        found = conv(block, nodes[inputs], scores, etypes=block.edata["etype"])
        torch.testing.assert_close(found, conv(graph, nodes, scores, etypes=etypes)[seeds])


def test_kgnn_ls_counts_an_outer_nodes_edges_in_the_block():
    block, conv = dgl.create_block(([2, 2, 1], [0, 1, 0])), KGNNLSConv(1, 1, activation=None)
    a, b = (scores := torch.randn(2)).exp()
    found = conv(block, torch.tensor([[0.0], [0], [1]]), scores, etypes=torch.tensor([0, 1, 1]))
    expected = torch.stack([a / (1 + a + b), b / ((1 + b) * (1 + a + b)).sqrt()])
    torch.testing.assert_close(found, conv.linear(expected[:, None]))


def test_a_block_that_a_layer_cannot_read_is_refused(graph):
    def run(block, nodes=None, **given):
        nodes = nodes or torch.randn(block.num_src_nodes(), 4)
        CompGCNConv(4, 4)(block, nodes, torch.randn(6, 4), **{"etypes": block.edata["etype"]} | given)

    frontier = dgl.in_subgraph(graph, SEEDS)
    block = dgl.to_block(frontier, SEEDS)
    with pytest.raises(InputError, match="include_dst_in_src"):
        run(dgl.to_block(frontier, SEEDS, include_dst_in_src=False))
    with pytest.raises(InputError, match="second part differs"):
        run(block, (torch.randn(block.num_src_nodes(), 4), torch.randn(4, 4)))
    with pytest.raises(InputError, match="etypes="):
        run(block, etypes=None)
    with pytest.raises(InputError, match="out of range"):
        run(block, etypes=block.edata["etype"] + 6)
    labels = torch.ones(block.num_src_nodes())
    with pytest.raises(InputError, match="one hop"):
        LabelSmoothness().propagate(block, torch.ones(1), labels, labels > 0)
