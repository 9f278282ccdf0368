import dgl
import pytest
import torch

import kgdgl
from kgdgl.graph import index_of
from kgdgl.nn import KGCNConv, KGNNLSConv, LabelSmoothness
from kgdgl.recommend.model.shared_trees import by_matrix, linear_layer
from kgdgl.sampling import Fields, FixedNeighborSampler
from kgdgl.sampling.fields import counts_of, sampled_neighbors

KINDS = ["sum", "concat", "neighbor", "kgnn-ls"]
# A loop, a repeated edge, an empty relation (2) and an isolated node (6).
TRIPLES = torch.tensor([[0, 0, 1], [0, 0, 1], [1, 1, 2], [2, 0, 2], [3, 1, 0], [4, 3, 1], [5, 3, 1]])
# Items 0 to 3 and entities 4 and 5, without a cycle.
TREE = torch.tensor([[0, 0, 4], [0, 1, 5], [1, 0, 4], [2, 2, 4], [3, 1, 5]])


def layer(kind, in_dim=5, out_dim=3, activation=torch.tanh):
    if kind == "kgnn-ls":
        return KGNNLSConv(in_dim, out_dim, activation)
    return KGCNConv(in_dim, out_dim, kind, activation, bias=activation is not None)


def graph_of(triples, nodes=7):
    return dgl.graph((triples[:, 0], triples[:, 2]), num_nodes=nodes)


def adjacency(triples, scores, nodes=7, weights=1):
    directed = scores.new_zeros(nodes, nodes)
    values = scores[triples[:, 1]].exp() * weights
    directed = directed.index_put((triples[:, 0], triples[:, 2]), values, accumulate=True)
    return directed + directed.T


def dense(kind, conv, matrix, nodes):
    if kind == "kgnn-ls":
        matrix = matrix + torch.eye(len(matrix), device=matrix.device)
        scale = matrix.sum(1).rsqrt()
        return torch.tanh(scale[:, None] * matrix * scale @ nodes @ conv.linear.weight.T)
    near = matrix / matrix.sum(1, keepdim=True).clamp(min=1e-9) @ nodes
    joined = {"sum": nodes + near, "concat": torch.cat([nodes, near], 1), "neighbor": near}[kind]
    return torch.tanh(conv.linear(joined))


def whole_fields(triples, roots, hops, nodes=7):
    """Trees that hold every neighbour once."""
    index = index_of(graph_of(triples, nodes), triples[:, 1], 4, roots.device)
    return Fields.grown(roots, hops, sampled_neighbors(index, 5, [0] * hops, False), counts_of(index), 4)


def assert_same_gradients(found, expected, inputs):
    torch.testing.assert_close(found, expected, atol=1e-5, rtol=1e-4)
    pull = torch.randn_like(found)
    grads = (torch.autograd.grad(out, inputs, pull) for out in (found, expected))
    torch.testing.assert_close(*grads, atol=1e-5, rtol=1e-4)


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_graph_follows_the_dense_formula(kind):
    conv, inputs = (
        layer(kind),
        [x.requires_grad_() for x in (torch.randn(7, 5), torch.randn(4), torch.rand(7) + 0.5)],
    )
    nodes, scores, weights = inputs
    found = conv(graph_of(TRIPLES), nodes, scores, etypes=TRIPLES[:, 1], edge_weight=weights)
    assert_same_gradients(found, dense(kind, conv, adjacency(TRIPLES, scores, 7, weights), nodes), inputs)


@pytest.mark.parametrize("kind", KINDS)
def test_node_types_come_and_go_as_dicts(kind):
    graph = dgl.heterograph(
        {("film", "by", "person"): ([0, 1], [0, 0]), ("film", "sequel", "film"): ([0], [1])}
    )
    conv, nodes, scores = layer(kind), torch.randn(3, 5), torch.randn(2)
    found = conv(graph.int(), {"film": nodes[:2], "person": nodes[2:]}, scores)
    matrix = adjacency(torch.tensor([[0, 0, 2], [1, 0, 2], [0, 1, 1]]), scores, 3)
    torch.testing.assert_close(torch.cat([found["film"], found["person"]]), dense(kind, conv, matrix, nodes))


@pytest.mark.parametrize("kind", KINDS)
def test_huge_scores_stay_finite(kind):
    scores = torch.tensor([500.0, -500, 0, 90])
    assert layer(kind)(graph_of(TRIPLES), torch.randn(7, 5), scores, etypes=TRIPLES[:, 1]).isfinite().all()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("scores", [[90.0, 89, 0, -90], [-90.0, -91, 0, 90], [-90.0] * 4, [300.0, 0, 0, 299]])
def test_trees_give_the_whole_graphs_result_at_huge_scores(device, kind, scores):
    conv, nodes = layer(kind).to(device), torch.randn(7, 5, device=device, requires_grad=True)
    scores = torch.tensor(scores, device=device, requires_grad=True)
    found = conv(whole_fields(TRIPLES, torch.arange(7, device=device), 1), nodes, scores[None])[0][:, 0]
    assert all(part.isfinite().all() for part in (found, *torch.autograd.grad(found.sum(), [nodes, scores])))
    if device.type == "cpu":
        expected = conv(graph_of(TRIPLES), nodes, scores, etypes=TRIPLES[:, 1])
        torch.testing.assert_close(found, expected, atol=1e-4, rtol=0)


def test_labels_reach_a_root_at_huge_scores():
    fields, labels = whole_fields(TREE, torch.tensor([0]), 2, 6), torch.tensor([1.0, 1, 0, 1, 0, 0])
    given = [labels[level] for level in fields.nodes], [level < 4 for level in fields.nodes]
    scores = torch.tensor([[0.0, 1, -1, 0]])
    torch.testing.assert_close(*(LabelSmoothness()(fields, scores + shift, *given) for shift in (0, 90)))


@pytest.mark.parametrize("kind", KINDS)
def test_an_edge_of_weight_zero_is_no_edge_whatever_its_score(kind):
    conv, nodes, kept = layer(kind), torch.randn(7, 5), TRIPLES[:, 1] > 0
    scores, fewer = torch.tensor([200.0, 0, 0, 1]), TRIPLES[kept]
    found = conv(graph_of(TRIPLES), nodes, scores, etypes=TRIPLES[:, 1], edge_weight=kept.float())
    torch.testing.assert_close(found, conv(graph_of(fewer), nodes, scores, etypes=fewer[:, 1]))


def test_fields_take_roots_and_features_by_type():
    graph = dgl.heterograph({("film", "by", "person"): ([0, 1, 1], [0, 0, 1])})
    conv, nodes, scores = layer("sum"), torch.randn(4, 5), torch.randn(3, 1)
    typed = Fields.sample(graph, {"person": torch.tensor([1]), "film": [1, 0]}, 2, 1, seed=0)
    numbered = Fields.sample(graph, torch.tensor([3, 1, 0]), 2, 1, seed=0)
    found = conv(typed, {"person": nodes[2:], "film": nodes[:2]}, scores)
    torch.testing.assert_close(found, conv(numbered, nodes, scores))
    with pytest.raises(kgdgl.InputError, match="out of range"):
        Fields.sample(graph, {"film": [2]}, 2, 1)


def test_a_trees_padding_reads_no_row_of_its_own():
    assert whole_fields(TRIPLES, torch.tensor([6, 5]), 1).compacted()[0].tolist() == [1, 5, 6]


def test_a_layer_notices_relations_written_through_numpy():
    graph, etypes, conv = graph_of(TRIPLES), TRIPLES[:, 1].clone(), layer("sum")
    inputs = torch.randn(7, 5), torch.randn(4)
    conv(graph, *inputs, etypes=etypes)
    etypes.numpy()[0] = 2
    assert torch.equal(conv(graph, *inputs, etypes=etypes), conv(graph_of(TRIPLES), *inputs, etypes=etypes))


@pytest.mark.parametrize("kind", KINDS)
def test_full_trees_give_each_user_the_whole_graphs_result(device, kind):
    first, second = layer(kind, 5, 4).to(device), layer(kind, 4, 3).to(device)
    nodes, scores = (torch.randn(*size, device=device, requires_grad=True) for size in [(7, 5), (2, 4)])
    ids, fields = whole_fields(TRIPLES, torch.arange(7, device=device).repeat(2), 2).compacted()
    found = second(fields, first(fields, nodes[ids], scores), scores)[0][:, 0]
    matrices = [adjacency(TRIPLES.to(device), row) for row in scores]
    expected = torch.cat(
        [dense(kind, second, matrix, dense(kind, first, matrix, nodes)) for matrix in matrices]
    )
    assert_same_gradients(found, expected, [nodes, scores])


@pytest.mark.parametrize("kind", KINDS)
def test_shared_trees_give_the_scores_of_each_users_own(device, kind):
    first, second = layer(kind, 5, 4, None).to(device), layer(kind, 4, 3, None).to(device)
    inputs = [torch.randn(*size, device=device, requires_grad=True) for size in [(7, 5), (2, 4), (2, 3)]]
    (nodes, scores, queries), roots = inputs, torch.arange(7, device=device)
    fields = Fields.sample(graph_of(TRIPLES), roots, 2, 2, 0, TRIPLES[:, 1])
    pulled = by_matrix(first, by_matrix(second, queries @ second.linear.weight) @ first.linear.weight)
    values, weights = nodes @ pulled.T, scores.exp().T
    found = linear_layer(second, fields, linear_layer(first, fields, values, weights), weights)[0].T
    twice = fields.of(roots.repeat(2))
    vectors = second(twice, first(twice, nodes, scores), scores)[0].view(2, 7, 3)
    assert_same_gradients(found, (vectors * queries[:, None]).sum(2), inputs)


def test_sampled_kgnn_ls_is_unbiased():
    conv, nodes, scores = layer("kgnn-ls", activation=None), torch.randn(7, 5), torch.randn(4)
    fields = Fields.sample(graph_of(TRIPLES), torch.ones(20000, dtype=torch.int64), 2, 1, 0, TRIPLES[:, 1])
    expected = conv(graph_of(TRIPLES), nodes, scores, etypes=TRIPLES[:, 1])[1]
    torch.testing.assert_close(conv(fields, nodes, scores[None])[0].mean((0, 1)), expected, atol=0.02, rtol=0)


def test_kgcn_takes_a_block():
    graph = dgl.heterograph({("n", "a", "n"): ([0, 1, 3], [1, 2, 0]), ("n", "b", "n"): ([2], [3])})
    conv, nodes, scores = layer("sum"), torch.randn(4, 5), torch.randn(2)
    inputs, _, (block,) = FixedNeighborSampler([-1]).sample(graph, torch.tensor([1]))
    torch.testing.assert_close(conv(block, nodes[inputs], scores), conv(graph, nodes, scores)[1:2])


@pytest.mark.parametrize(
    "nodes, scores", [((6, 5), (2, 4)), ((7, 5), (2, 3)), ((7, 5), (3, 4)), ((7, 5), (4,))]
)
def test_inputs_that_do_not_fit_the_trees_are_refused(nodes, scores):
    with pytest.raises(kgdgl.InputError):
        layer("sum")(whole_fields(TRIPLES, torch.arange(4), 1), torch.randn(nodes), torch.randn(scores))


def least_energy(matrix, labels, clamped):
    laplacian, free = matrix.sum(1).diag() - matrix, ~clamped
    found = torch.linalg.solve(laplacian[free][:, free], matrix[free][:, clamped] @ labels[clamped])
    return labels.masked_scatter(free, found)


def test_propagation_on_a_graph_minimises_the_energy():
    scores, labels = torch.randn(4, requires_grad=True), torch.tensor([0.0, 0, 0, 1, 0, 1])
    clamped = torch.tensor([False, False, False, True, True, True])
    found = LabelSmoothness(400).propagate(
        graph_of(TRIPLES, 6), scores, labels, clamped, etypes=TRIPLES[:, 1]
    )
    assert_same_gradients(found, least_energy(adjacency(TRIPLES, scores, 6), labels, clamped), [scores])


def test_propagation_on_trees_minimises_the_energy_with_the_root_free():
    scores, labels = torch.randn(1, 4, requires_grad=True), torch.tensor([1.0, 1, 0, 1, 0, 0])
    fields, items = whole_fields(TREE, torch.tensor([0]), 2, 6), torch.arange(6) < 4
    given = [labels[level] for level in fields.nodes], [items[level] for level in fields.nodes]
    others = items & (torch.arange(6) > 0)
    expected = least_energy(adjacency(TREE, scores[0], 6), labels, others)[:1]
    on_graph = LabelSmoothness(400)(
        graph_of(TREE, 6), scores[0], labels, items, items & ~others, etypes=TREE[:, 1]
    )
    torch.testing.assert_close(LabelSmoothness()(fields, scores, *given), on_graph)
    torch.testing.assert_close(on_graph, -expected[0].log(), atol=5e-3, rtol=0)
    assert_same_gradients(LabelSmoothness().propagate(fields, scores, *given), expected, [scores])


def test_a_root_that_no_label_reaches_gets_one_half_and_no_gradient():
    fields, scores = whole_fields(TRIPLES, torch.tensor([6]), 2), torch.randn(1, 4, requires_grad=True)
    ones = [torch.ones_like(level, dtype=torch.bool) for level in fields.nodes]
    found = LabelSmoothness().propagate(fields, scores, ones, ones)
    assert found.item() == 0.5
    assert not torch.autograd.grad(found, scores)[0].any()
