"""Every layer gives the same from PyTorch Geometric's `edge_index` as from a DGL graph."""

import gc
import inspect
import weakref

import dgl
import pytest
import torch

import kgdgl.nn
from kgdgl import InputError
from kgdgl.graph import from_edge_index
from kgdgl.sampling import sample_fixed

NODES = 12  # the last two have no edges


@pytest.fixture
def edges():
    return torch.randint(NODES - 2, (2, 40)), torch.arange(40) % 3


def calls(device):
    """For each public layer, one with an unused fourth relation, and its arguments after the graph."""
    nodes, scores, weight = (torch.rand(shape, device=device) for shape in ((NODES, 6), 4, 40))
    ids, weighted = torch.arange(NODES, device=device), {"edge_weight": weight.requires_grad_()}
    return {
        "CompGCNConv": ((6, 5), (nodes.requires_grad_(), torch.randn(8, 6, device=device)), weighted),
        "KGCNConv": ((6, 5), (nodes, scores.requires_grad_()), weighted),
        "KGNNLSConv": ((6, 5), (nodes, scores), weighted),
        "LabelSmoothness": ((4,), (scores, (ids % 2).float(), ids < 8, ids < 3), weighted),
        "PathConv": ((4, 2), (ids[:3], ids[2:5]), {"seed": 0}),
    }


def test_the_list_has_every_layer_that_takes_a_graph():
    layers = (getattr(kgdgl.nn, name) for name in kgdgl.nn.__all__)
    takers = {kind.__name__ for kind in layers if "graph" in inspect.signature(kind.forward).parameters}
    assert takers == set(calls("cpu"))


@pytest.mark.parametrize("name", calls("cpu"))
def test_a_layer_gives_the_same_values_and_gradients(device, edges, name):
    (edge_index, edge_type), (sizes, arguments, keywords) = edges, calls(device)[name]
    layer, results = getattr(kgdgl.nn, name)(*sizes).to(device), []
    leaves = [
        x for x in (*arguments, *keywords.values(), *layer.parameters()) if getattr(x, "requires_grad", 0)
    ]
    for graph, more in [
        (dgl.graph(tuple(edge_index), num_nodes=NODES), {}),
        (edge_index.to(device), {"num_nodes": NODES} if name == "PathConv" else {}),
    ]:
        out = layer(graph, *arguments, etypes=edge_type, **keywords, **more)
        out = out[0] if isinstance(out, tuple) else out
        results.append([out, torch.autograd.grad(out.sin().sum(), leaves, allow_unused=True)])
    assert results[0][0].any()
    torch.testing.assert_close(*results, atol=1e-5, rtol=1e-4)


def test_it_equals_a_heterograph_and_may_be_strided_or_int32(edges):
    (edge_index, edge_type), conv = edges, kgdgl.nn.CompGCNConv(6, 5)
    parts = {("n", f"r{r}", "n"): tuple(edge_index[:, edge_type == r]) for r in range(3)}
    inputs = torch.randn(NODES, 6), torch.randn(6, 6)
    found = conv(edge_index.T.int().contiguous().T, *inputs, etypes=edge_type.numpy())
    torch.testing.assert_close(found, conv(dgl.heterograph(parts, {"n": NODES}), *inputs))


@pytest.mark.parametrize("inference", [False, True])
def test_the_index_is_kept_until_the_edges_change_or_go(inference):
    with torch.inference_mode(inference):
        edge_index, edge_type = torch.tensor([[0, 1], [2, 2]]), torch.tensor([0, 1])
        first = from_edge_index(edge_index, edge_type)
        assert from_edge_index(edge_index, edge_type.clone()) is first
        edge_index.numpy()[0, 0] = 1
        assert from_edge_index(edge_index, edge_type).degrees.tolist() == [0, 2, 2]
        edge_type[1] = 4
        assert from_edge_index(edge_index, edge_type).num_relations == 5
        last = weakref.ref(from_edge_index(edge_index, edge_type, num_nodes=4))
    assert last().num_sources == 4
    del edge_index
    gc.collect(0)
    assert last() is None


def test_samplers_take_its_index(edges):
    graph, nodes = dgl.graph(tuple(edges[0])), torch.arange(9)
    found = sample_fixed(from_edge_index(*edges), nodes, 3, seed=0)
    torch.testing.assert_close(found, sample_fixed(graph, nodes, 3, seed=0, etypes=edges[1]))
    with pytest.raises(InputError, match="from_edge_index"):
        sample_fixed(edges[0], nodes, 3)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        (lambda ends, kinds, x: (ends.T, kinds, x), r"\[2, E\]"),
        (lambda ends, kinds, x: (ends.float(), kinds, x), "int32 or int64"),
        (lambda ends, kinds, x: (ends + NODES, kinds, x), "Node id .* out of range"),
        (lambda ends, kinds, x: (ends, kinds + 1, x), "Relation id 3"),
        (lambda ends, kinds, x: (ends, kinds[1:], x), "40 edges"),
        (lambda ends, kinds, x: (ends, None, x), "etypes="),
        (lambda ends, kinds, x: (ends, kinds, (x, x)), "not a pair"),
    ],
)
def test_bad_input_raises(edges, changed, message):
    edge_index, edge_type, nodes = changed(*edges, torch.randn(NODES, 6))
    with pytest.raises(InputError, match=message):
        kgdgl.nn.CompGCNConv(6, 5)(edge_index, nodes, torch.randn(6, 6), etypes=edge_type)
