import dgl
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.nn import CompGCNConv, RelationBasis
from kgdgl.sampling.blocks import sample_blocks

PHI = {
    "sub": torch.sub,
    "mult": torch.mul,
    "corr": lambda a, b: torch.stack([(a * b.roll(-k, -1)).sum(-1) for k in range(a.shape[-1])], -1),
}
each_composition = pytest.mark.parametrize("composition", PHI)


def random_triples(edges=40):
    """Node 9 and relation 3 have no edges."""
    return torch.stack([torch.randint(size, (edges,)) for size in (9, 3, 9)], 1)


def exact(in_dim, composition="corr", norm="both"):
    return CompGCNConv(in_dim, 5, composition, norm, batch_norm=False, activation=None)


def by_the_equation(conv, triples, nodes, relations, weights=None):
    heads, kinds, tails = triples.unbind(1)
    phi, degrees = PHI[conv.composition], torch.cat([heads, tails]).bincount(minlength=len(nodes))
    out = phi(nodes, conv.self_relation) @ conv.weight_self
    inverses = kinds + len(relations) // 2
    for u, r, v, matrix in (heads, kinds, tails, conv.weight_out), (tails, inverses, heads, conv.weight_in):
        divisor = {
            "none": torch.ones_like(v),
            "right": degrees[v],
            "both": (degrees[u] * degrees[v]).sqrt(),
            "log": degrees[v] / (1 + degrees[v].log()),
        }[conv.norm]
        scale = (1 if weights is None else weights) / divisor
        out = out.index_add(0, v, scale[:, None] * phi(nodes[u], relations[r]) @ matrix)
    return out, relations @ conv.weight_rel


def with_gradients(outputs, inputs):
    return [*outputs, *torch.autograd.grad(sum(out.sin().sum() for out in outputs), inputs)]


@each_composition
@given(
    dim=st.integers(1, 35), edges=st.integers(0, 30), norm=st.sampled_from(["none", "right", "both", "log"])
)
def test_the_layer_is_the_papers_sum(composition, dim, edges, norm):
    conv, triples = exact(dim, composition, norm), random_triples(edges)
    nodes, relations = (torch.randn(rows, dim).div(dim**0.25).requires_grad_() for rows in (10, 8))
    inputs = [nodes, relations, *conv.parameters()]
    ours = conv(GraphIndex.from_triples(triples, 10, 4), nodes, relations)
    wanted = by_the_equation(conv, triples, nodes, relations)
    torch.testing.assert_close(
        with_gradients(ours, inputs), with_gradients(wanted, inputs), atol=2e-3, rtol=1e-4
    )


@pytest.mark.parametrize("norm", ["none", "log", "both"])
def test_a_users_composition_gives_what_the_kernel_does(norm):
    own, built_in = exact(6, PHI["corr"], norm), exact(6, "corr", norm)
    own.load_state_dict(built_in.state_dict())
    index = GraphIndex.from_triples(random_triples(), 10, 4)
    inputs = [torch.randn(shape, requires_grad=True) for shape in [(10, 6), (8, 6), (80,)]]
    found, wanted = (
        with_gradients([conv.propagate(index, *inputs)], [*inputs, conv.self_relation])
        + [part for _, part in conv.propagate_in_parts(index, *inputs[:2], rows=3)]
        for conv in (own, built_in)
    )
    torch.testing.assert_close(found, wanted, atol=2e-3, rtol=1e-4)


@each_composition
def test_float64_passes_gradcheck(composition):
    conv, index = exact(3, composition).double(), GraphIndex.from_triples(random_triples(6), 10, 4)
    inputs = [
        torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in [(10, 3), (8, 3), (12,)]
    ]
    assert torch.autograd.gradcheck(lambda *tensors: conv.propagate(index, *tensors), inputs)


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
def test_a_homogeneous_graph_with_etypes_and_edge_weights(device, idtype):
    conv, triples = exact(6).to(device), random_triples()
    graph = dgl.graph((triples[:, 0], triples[:, 2]), num_nodes=10).astype(idtype)
    inputs = [torch.randn(shape, device=device, requires_grad=True) for shape in [(10, 6), (8, 6), (40,)]]
    ours = conv(graph, *inputs[:2], etypes=triples[:, 1].to(idtype), edge_weight=inputs[2])
    wanted = by_the_equation(conv, triples.to(device), *inputs)
    torch.testing.assert_close(
        with_gradients(ours, inputs), with_gradients(wanted, inputs), atol=1e-4, rtol=1e-4
    )
    assert (graph.num_edges(), graph.ndata, graph.edata) == (40, {}, {})


def test_several_node_types_come_and_go_as_dicts():
    graph = dgl.heterograph({("a", "r2", "b"): ([0, 1], [2, 2]), ("a", "r10", "a"): ([0], [1])})
    conv, nodes, relations = exact(4), torch.randn(5, 4), torch.randn(4, 4)
    out, _ = conv(graph, {"b": nodes[2:], "a": nodes[:2]}, relations)
    wanted, _ = by_the_equation(conv, torch.tensor([[0, 1, 4], [1, 1, 4], [0, 0, 1]]), nodes, relations)
    torch.testing.assert_close(out, {"a": wanted[:2], "b": wanted[2:]})


def test_batched_graphs_do_not_hear_each_other():
    graphs = [dgl.rand_graph(5, 9), dgl.rand_graph(3, 4)]
    conv, nodes, relations = exact(4), torch.randn(8, 4), torch.randn(2, 4)
    apart = [conv(graph, part, relations)[0] for graph, part in zip(graphs, nodes.split(5), strict=True)]
    torch.testing.assert_close(conv(dgl.batch(graphs), nodes, relations)[0], torch.cat(apart))


def test_a_graph_changed_in_place_is_indexed_again():
    graph, conv, nodes, relations = (
        dgl.graph(([0, 1], [1, 2])),
        exact(4),
        torch.randn(3, 4),
        torch.randn(2, 4),
    )
    conv(graph, nodes, relations)
    graph.remove_edges(0)
    graph.add_edges(2, 0)
    wanted = by_the_equation(conv, torch.tensor([[1, 0, 2], [2, 0, 0]]), nodes, relations)
    torch.testing.assert_close(conv(graph, nodes, relations), wanted)


@each_composition
@pytest.mark.parametrize("targets", [[7, 9, 2], []])
def test_a_full_block_gives_what_the_whole_graph_gives(composition, targets):
    conv, index = exact(4, composition), GraphIndex.from_triples(random_triples(), 10, 4)
    nodes, relations, targets = torch.randn(10, 4), torch.randn(8, 4), torch.tensor(targets).long()
    inputs, (block,) = sample_blocks(index, targets, [-1])
    torch.testing.assert_close(
        conv(block, nodes[inputs], relations)[0], conv(index, nodes, relations)[0][targets]
    )


def test_a_graph_first_seen_in_inference_mode_still_trains():
    graph, conv, nodes, relations = (
        dgl.rand_graph(5, 9),
        exact(4, norm="right"),
        torch.randn(5, 4),
        torch.randn(2, 4),
    )
    with torch.inference_mode():
        wanted, _ = conv(graph, nodes, relations)
    out, _ = conv(graph, nodes.requires_grad_(), relations)
    out.sum().backward()
    torch.testing.assert_close(out, wanted)


def test_batch_norm_comes_before_the_activation():
    conv, triples = CompGCNConv(4, 5), random_triples()
    nodes, relations = torch.randn(10, 4), torch.randn(8, 4)
    sums, _ = by_the_equation(conv, triples, nodes, relations)
    wanted = torch.nn.functional.batch_norm(sums, None, None, training=True).tanh()
    torch.testing.assert_close(conv(GraphIndex.from_triples(triples, 10, 4), nodes, relations)[0], wanted)


@each_composition
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_autocast_stays_close(device, composition, dtype):
    conv = exact(33, composition).to(device)
    index = GraphIndex.from_triples(random_triples(), 10, 4).to(device)
    inputs = [torch.randn(rows, 33, device=device).mul(0.3).requires_grad_() for rows in (10, 8)]
    with torch.autocast(device.type, dtype):
        rounded = conv(index, *inputs)
    assert rounded[0].dtype == dtype
    for got, wanted in zip(
        with_gradients(rounded, inputs), with_gradients(conv(index, *inputs), inputs), strict=True
    ):
        assert (got - wanted).norm() < 0.03 * wanted.norm()


def test_torch_compile_gives_the_same():
    conv, index = exact(6), GraphIndex.from_triples(random_triples(), 10, 4)
    inputs = [torch.randn(rows, 6, requires_grad=True) for rows in (10, 8)]
    compiled = torch.compile(conv, backend="aot_eager")(index, *inputs)
    torch.testing.assert_close(with_gradients(compiled, inputs), with_gradients(conv(index, *inputs), inputs))


@pytest.mark.parametrize(
    ("nodes", "relations", "weights"),
    [
        ((9, 4), (8, 4), 80),
        ((10, 4), (4, 4), 80),
        ((10, 3), (8, 3), 80),
        ((10,), (8, 4), 80),
        ((10, 4), (8, 4), 7),
    ],
)
def test_wrong_shapes_never_reach_the_kernel(nodes, relations, weights):
    index = GraphIndex.from_triples(random_triples(), 10, 4)
    with pytest.raises(InputError):
        exact(4)(index, torch.ones(nodes), torch.ones(relations), edge_weight=torch.ones(weights))


@pytest.mark.parametrize("wrong", [{"composition": "add"}, {"norm": "left"}, {"in_dim": 0}])
def test_bad_settings_are_refused(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        CompGCNConv(**{"in_dim": 2, "out_dim": 2, **wrong})


def test_relations_from_a_basis_have_its_rank():
    relations = RelationBasis(12, dim=9, bases=3)()
    assert relations.shape == (12, 9)
    assert torch.linalg.matrix_rank(relations) == 3
