import multiprocessing
import pickle

import dgl
import dgl.nn
import pytest
import torch
from dgl.dataloading import DataLoader, as_edge_prediction_sampler

from kgdgl import InputError
from kgdgl.graph import GraphIndex, index_of
from kgdgl.graph import index as indexes
from kgdgl.nn import CompGCNConv
from kgdgl.sampling import FixedNeighborSampler
from kgdgl.sampling.fields import Fields

pytestmark = pytest.mark.filterwarnings("ignore:Dataloader CPU affinity")
multiprocessing.set_forkserver_preload(["kgdgl.sampling.loader"])  # else each worker imports torch anew


def homogeneous(triples):
    return dgl.graph((triples[:, 0], triples[:, 2]), num_nodes=50)


def heterograph(triples, ends=("nn", "nn", "nn")):
    edges = {(head, f"r{r}", tail): tuple(triples[r::3, ::2].T) for r, (head, tail) in enumerate(ends)}
    return dgl.heterograph(edges, dict.fromkeys("".join(ends), 50))


def through(layers, graphs, nodes, relations, **arguments):
    for layer, graph in zip(layers, graphs, strict=True):
        nodes, relations = layer(graph, nodes, relations, **arguments)
    return nodes


@pytest.fixture
def layers():
    return [CompGCNConv(4, 4, batch_norm=False) for _ in range(2)]


@pytest.mark.parametrize("workers", [0, 2])
@pytest.mark.parametrize("kind", ["flat", "typed", "etypes", "int32"])
def test_full_blocks_give_our_layer_its_whole_graph_result(triples, layers, kind, workers):
    etypes = triples[:, 1] if kind == "etypes" else None
    graph = {"etypes": homogeneous(triples), "int32": heterograph(triples).int()}.get(
        kind, heterograph(triples)
    )
    nodes, relations = torch.randn(50, 4), torch.randn(6, 4)
    whole = through(layers, [graph] * 2, nodes, relations, etypes=etypes)
    sampler = FixedNeighborSampler([-1, -1], etypes=etypes, typed=kind == "typed").prepare(graph)
    batches = list(
        DataLoader(graph, graph.nodes(), sampler, batch_size=20, shuffle=True, num_workers=workers)
    )
    assert len(batches) == 3
    for inputs, outputs, blocks in batches:
        torch.testing.assert_close(through(layers, blocks, nodes[inputs], relations), whole[outputs])


@pytest.mark.parametrize("workers", [0, 1])
def test_several_node_types(triples, layers, workers):
    graph = heterograph(triples, ["ab", "bb", "ca"])
    nodes, relations = {name: torch.randn(50, 4) for name in "abc"}, torch.randn(6, 4)
    whole = through(layers, [graph] * 2, nodes, relations)
    asked = {"b": torch.tensor([30, 2, 49]), "a": torch.tensor([20, 1])}
    loader = DataLoader(graph, asked, FixedNeighborSampler([-1, -1]), batch_size=5, num_workers=workers)
    ((inputs, outputs, blocks),) = loader
    out = through(layers, blocks, {name: nodes[name][ids] for name, ids in inputs.items()}, relations)
    assert len(out["c"]) == 0
    for name, ids in outputs.items():
        torch.testing.assert_close(out[name], whole[name][ids])


@pytest.mark.parametrize("told", [False, True])
def test_a_layer_may_be_given_the_etypes_that_the_block_carries(triples, layers, told):
    graph, nodes, relations = homogeneous(triples), torch.randn(50, 4), torch.randn(8, 4)
    graph.edata[dgl.ETYPE] = triples[:, 1]
    sampler = FixedNeighborSampler([-1], etypes=triples[:, 1] if told else None)
    inputs, outputs, (block,) = sampler.sample(graph, torch.arange(9))
    found = layers[0](block, nodes[inputs], relations, etypes=block.edata[dgl.ETYPE])[0]
    torch.testing.assert_close(found, layers[0](graph, nodes, relations, etypes=triples[:, 1])[0][outputs])


@pytest.mark.parametrize(
    "damage",
    [
        lambda block: block.edata.pop("_WEIGHT"),
        lambda block: block.edata.pop("_RELATION"),
        lambda block: delattr(block, "kgdgl_relations"),
        lambda block: block.srcdata.pop("_DEGREE"),
        lambda block: block.edata["_RELATION"].fill_(6),
    ],
)
def test_our_layer_refuses_a_block_whose_features_were_changed(triples, layers, damage):
    inputs, _, (block,) = FixedNeighborSampler([3]).sample(heterograph(triples), torch.arange(9))
    damage(block)
    with pytest.raises(InputError):
        layers[0](block, torch.randn(len(inputs), 4), torch.randn(6, 4))


def test_dgl_layers_give_their_whole_graph_result(triples):
    graph, nodes, conv = homogeneous(triples), torch.randn(50, 4), dgl.nn.SAGEConv(4, 3, "mean")
    inputs, outputs, (block,) = FixedNeighborSampler([-1], "in").sample(graph, torch.tensor([9, 0, 49]))
    torch.testing.assert_close(conv(block, nodes[inputs]), conv(graph, nodes)[outputs])


def test_rel_graph_conv_runs_on_a_flat_block(triples, index):
    nodes, conv = torch.randn(50, 4), dgl.nn.RelGraphConv(4, 3, 6)
    inputs, outputs, (block,) = FixedNeighborSampler([-1]).sample(heterograph(triples), torch.tensor([9, 0]))
    whole = conv(
        dgl.graph((index.source.long(), index.target.long()), num_nodes=50), nodes, index.relation.long()
    )
    torch.testing.assert_close(
        conv(block, nodes[inputs], block.edata[dgl.ETYPE]), whole[outputs], atol=1e-4, rtol=0
    )


def test_hetero_graph_conv_runs_on_the_graphs_own_edge_types(triples):
    graph, nodes = heterograph(triples, ["ab", "bb", "ba"]), {name: torch.randn(50, 4) for name in "ab"}
    conv = dgl.nn.HeteroGraphConv({name: dgl.nn.SAGEConv(4, 3, "mean") for name in graph.etypes})
    inputs, outputs, (block,) = FixedNeighborSampler([-1], "in").sample(graph, {"b": torch.tensor([4, 0])})
    found = conv(block, {name: nodes[name][ids] for name, ids in inputs.items()})
    torch.testing.assert_close(found["b"], conv(graph, nodes)["b"][outputs["b"]])


@pytest.mark.parametrize("prefetch", [{}, {"prefetch_node_feats": ["x"], "prefetch_edge_feats": ["w"]}])
def test_blocks_carry_the_graphs_features(triples, prefetch):
    graph = homogeneous(triples)
    graph.ndata["x"], graph.edata["w"] = torch.randn(50), torch.randn(300)
    sampler = FixedNeighborSampler([3], **prefetch)
    ((inputs, outputs, (block,)),) = DataLoader(graph, torch.arange(9), sampler, batch_size=9, num_workers=1)
    assert torch.equal(block.srcdata["x"], graph.ndata["x"][inputs])
    assert torch.equal(block.dstdata["x"], graph.ndata["x"][outputs])
    assert torch.equal(block.edata["w"], graph.edata["w"][block.edata[dgl.EID]])
    assert list(graph.ndata) == ["x"]


@pytest.mark.parametrize("workers", [0, 1])
def test_edge_prediction_hides_the_batchs_edges_both_ways(triples, workers):
    graph, ids = heterograph(triples), {"r1": torch.arange(10), "r2": torch.tensor([99])}
    negatives = dgl.dataloading.negative_sampler.Uniform(1)
    sampler = as_edge_prediction_sampler(
        FixedNeighborSampler([-1]), exclude="self", negative_sampler=negatives
    )
    ((inputs, pairs, _, (block,)),) = DataLoader(graph, ids, sampler, batch_size=11, num_workers=workers)
    targets, hidden = set(pairs.ndata[dgl.NID].tolist()), {(1, edge) for edge in range(10)} | {(2, 99)}
    expected = {
        (relation + 3 * inverse, row // 3, ends[inverse])
        for row, (head, relation, tail) in enumerate(triples.tolist())
        for inverse, ends in enumerate([(head, tail)] * 2)
        if ends[1 - inverse] in targets and (relation, row // 3) not in hidden
    }
    found = torch.stack([block.edata[dgl.ETYPE], block.edata[dgl.EID], inputs[block.edges()[0]]], dim=1)
    assert sorted(map(tuple, found.tolist())) == sorted(expected)


def test_workers_and_epochs_draw_differently_but_repeatably(triples):
    graph = homogeneous(triples)
    loader = DataLoader(graph, torch.zeros(2).long(), FixedNeighborSampler([8]), batch_size=1, num_workers=2)

    def epoch():
        return [tuple(blocks[0].edata[dgl.EID].tolist()) for _, _, blocks in loader]

    torch.manual_seed(1)
    first, second = epoch(), epoch()
    torch.manual_seed(1)
    assert epoch() == first
    assert len({*first, *second}) == 4


def forbid_indexing(worker):
    GraphIndex.from_triples = indexes.grouped = None


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
@pytest.mark.parametrize("start", ["fork", "forkserver"])
@pytest.mark.parametrize("flat", [False, True])
def test_workers_build_no_index_for_a_prepared_sampler(triples, start, flat):
    graph, etypes = (homogeneous(triples), triples[:, 1].clone()) if flat else (heterograph(triples), None)
    sampler = FixedNeighborSampler([-1], etypes=etypes).prepare(graph)
    workers = {"num_workers": 2, "multiprocessing_context": start, "worker_init_fn": forbid_indexing}
    loader = DataLoader(graph, graph.nodes(), sampler, batch_size=10, **workers)
    for _ in range(2):
        assert sum(len(block.edata[dgl.EID]) for _, _, (block,) in loader) == 2 * len(triples)
    assert index_of(graph, etypes).incoming.pairs.is_shared() == (start != "fork")


def test_a_saved_sampler_holds_no_graph(triples):
    graph = homogeneous(triples)
    assert pickle.dumps(FixedNeighborSampler([3]).prepare(graph)) == pickle.dumps(FixedNeighborSampler([3]))


@pytest.mark.parametrize("fanouts", [[], 8, [0], {"r0": 2}, [{"r0": 2.5}], [{"r0": 0}]])
def test_bad_fan_outs_are_refused_at_once(fanouts):
    with pytest.raises(InputError):
        FixedNeighborSampler(fanouts)


def test_a_block_is_not_sampled_from_nor_trusted_after_a_write():
    graph = dgl.graph(([0, 1], [2, 2]))
    (block,) = FixedNeighborSampler([2]).sample(graph, torch.tensor([2]))[2]
    with pytest.raises(InputError, match="not from a block"):
        Fields.sample(block, torch.tensor([0]), 2, 1)
    block.edges()[0].add_(10**8)
    with pytest.raises(InputError, match="out of range"):
        index_of(block)
