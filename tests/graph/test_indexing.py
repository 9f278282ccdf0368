import dgl
import pytest
import torch

from kgdgl import InputError
from kgdgl.graph import index_of, join_features, message_weights, split_features


def forward_messages(index):
    return torch.stack([index.source, index.relation, index.target], dim=1)[: index.num_edges].tolist()


@pytest.fixture(params=[torch.int32, torch.int64])
def films(request):
    """Films are nodes 0 and 1, and users 2 to 4. The relations are sequel, hates and likes."""
    edges = {
        ("user", "likes", "film"): ([2, 0], [1, 0]),
        ("film", "sequel", "film"): ([0], [1]),
        ("user", "hates", "film"): ([], []),
    }
    return dgl.heterograph(edges, idtype=request.param)


def test_nodes_are_numbered_by_type_and_relations_as_dgl_orders_them(films):
    assert forward_messages(index_of(films)) == [[0, 0, 1], [4, 2, 1], [2, 2, 0]]


def test_a_batch_is_one_graph(films):
    batch = index_of(dgl.batch([films, films]))
    assert forward_messages(batch) == [[0, 0, 1], [2, 0, 3], [6, 2, 1], [4, 2, 0], [9, 2, 3], [7, 2, 2]]


def test_edges_keep_their_order_in_any_sparse_format():
    graph = dgl.graph(([2, 0, 1], [0, 2, 0])).formats("csc")
    assert forward_messages(index_of(graph, torch.tensor([0, 1, 2]))) == [[2, 0, 0], [0, 1, 2], [1, 2, 0]]


def test_the_index_is_built_once_and_leaves_no_features(films):
    assert index_of(films) is index_of(films.local_var(), device="cpu")
    assert not films.ndata and not films.edata


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda graph: graph.add_edges([2], [0]), [[0, 0, 1], [1, 0, 2], [2, 0, 0]]),
        (lambda graph: graph.remove_edges([0]), [[1, 0, 2]]),
        (lambda graph: graph.remove_nodes([0]), [[0, 0, 1]]),
        (lambda graph: graph.add_nodes(1), [[0, 0, 1], [1, 0, 2]]),
        (lambda graph: (graph.remove_edges([0]), graph.add_edges([2], [2])), [[1, 0, 2], [2, 0, 2]]),
    ],
)
def test_a_change_in_place_gives_a_new_index(change, expected):
    graph = dgl.graph(([0, 1], [1, 2]))
    index_of(graph)
    change(graph)
    assert forward_messages(index_of(graph)) == expected
    assert index_of(graph).num_sources == graph.num_nodes()


@pytest.mark.parametrize("inference", [False, True])
def test_the_index_follows_the_values_of_etypes(inference):
    graph = dgl.graph(([0, 1], [1, 2]))
    with torch.inference_mode(inference):
        etypes = torch.tensor([0, 1])
        first = index_of(graph, etypes)
        assert index_of(graph, etypes.int()) is first is index_of(graph, etypes)
        etypes[0] = 2
        assert index_of(graph, etypes).relation.tolist() == [2, 1, 5, 4]
        assert index_of(graph, etypes, 4).relation.tolist() == [2, 1, 6, 5]
        assert index_of(graph).relation.tolist() == [0, 0, 1, 1]


def test_an_index_built_during_inference_serves_training(films):
    with torch.inference_mode():
        degrees = index_of(films).degrees
    weight = torch.ones(5, requires_grad=True)
    (weight * degrees).sum().backward()
    assert weight.grad.tolist() == [2, 2, 1, 0, 1]


@pytest.mark.parametrize("etypes", [[0], [0, -1], [0, 3], [0.0, 1.0], [[0, 1], [0, 1]]])
def test_bad_etypes_raise(etypes):
    with pytest.raises(InputError):
        index_of(dgl.graph(([0, 1], [1, 2])), torch.tensor(etypes), 3)


def test_a_heterograph_has_its_own_relations(films):
    with pytest.raises(InputError, match="homogeneous"):
        index_of(films, torch.zeros(3, dtype=torch.int64))
    with pytest.raises(InputError, match="has 3 relations"):
        index_of(films, num_relations=2)


def test_features_join_in_the_graphs_order_and_split_back(films):
    features = {"user": torch.tensor([2.0, 3, 4]), "film": torch.tensor([0.0, 1])}
    joined = join_features(films, features)
    assert joined.tolist() == [0, 1, 2, 3, 4]
    torch.testing.assert_close(split_features(films, joined, features), features)


@pytest.mark.parametrize(
    "features", [torch.ones(5), {"film": torch.ones(2)}, {"film": torch.ones(3), "user": torch.ones(2)}]
)
def test_features_that_do_not_fit_the_types_raise(films, features):
    with pytest.raises(InputError):
        join_features(films, features)


def test_an_edge_weight_serves_both_messages_and_gets_both_gradients(films):
    likes = torch.tensor([[2.0], [3.0]], requires_grad=True)
    weights = message_weights(films, {"likes": likes, ("film", "sequel", "film"): torch.ones(1)})
    assert weights.tolist() == [1, 2, 3, 1, 2, 3] == message_weights(films, torch.tensor([1, 2, 3])).tolist()
    weights.sum().backward()
    assert likes.grad.tolist() == [[2], [2]]


@pytest.mark.parametrize("weights", [torch.ones(4), torch.ones(3, 2), {"likes": torch.ones(2)}, {"like": 0}])
def test_edge_weights_that_do_not_fit_raise(films, weights):
    with pytest.raises(InputError):
        message_weights(films, weights)
