import dgl
import numpy as np
import pandas as pd
import pytest
import torch
from dgl.data.knowledge_graph import build_knowledge_graph

import kgdgl
from kgdgl import InputError, KnowledgeGraph
from kgdgl.links.data import LinkData

TRAIN, VALID, TEST = [(0, 0, 1), (1, 1, 2), (2, 0, 3), (3, 1, 0)], [(0, 1, 2)], [(1, 0, 3), (3, 0, 2)]
FIELDS = "etype ntype train_edge_mask valid_edge_mask test_edge_mask train_mask val_mask test_mask"


def shop():
    edges = {("user", "buys", "item"): ([0, 1, 2, 0], [0, 1, 1, 1]), ("item", "like", "item"): ([1], [0])}
    return dgl.heterograph(edges)


def benchmark(reverse=True):
    """As DGL lays out FB15k-237."""
    graph, fields = build_knowledge_graph(4, 2, TRAIN, VALID, TEST, reverse)
    for name, values in zip(FIELDS.split(), fields, strict=True):
        (graph.ndata if name == "ntype" else graph.edata)[name] = values
    return graph


def names(triples):
    return {tuple(map(str, triple)) for triple in triples}


def test_a_graph_made_homogeneous_keeps_its_types_and_its_node_ids(facts):
    kg = KnowledgeGraph.of(dgl.to_homogeneous(shop()))
    assert facts(kg) == names([(1, 0, 0), (2, 1, 0), (3, 1, 1), (4, 1, 1), (2, 1, 1)])
    assert kg.summary["types"] == {"0": 2, "1": 3}


def test_types_may_alternate_and_a_table_of_types_replaces_them(facts):
    graph = dgl.graph(([0, 1], [1, 2]))
    graph.ndata["ntype"] = torch.tensor([1, 0, 1])
    kg = KnowledgeGraph.of(graph)
    assert kg.entities.frame().values.tolist() == [["1", "0"], ["0", "1"], ["2", "1"]]
    retyped = KnowledgeGraph.of(graph, pd.DataFrame({"entity": [0, 1, 2], "type": list("aab")}))
    assert retyped.summary["types"] == {"a": 2, "b": 1}
    assert facts(kg) == facts(retyped) == names([(0, "_E", 1), (1, "_E", 2)])


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("wrapped", [lambda graph: graph, KnowledgeGraph.from_dgl])
def test_masks_give_the_split_without_reversed_copies(facts, reverse, wrapped):
    data = LinkData.read(wrapped(benchmark(reverse)))
    found = [facts(data.kg, rows) for rows in (data.kg.triples, data.valid.rows, data.test.rows)]
    assert found == [names(TRAIN), names(VALID), names(TEST)]
    assert data.kg.relations.names.to_pylist() == ["0", "1"] and not data.kg.entities.types


def test_evaluating_on_a_masked_graph_takes_its_test_edges():
    model = kgdgl.CompGCN(epochs=1, dim=4).fit(benchmark())
    assert (model.metrics["split"], model.summary["test"]) == ("test", len(TEST))
    assert model.evaluate(benchmark())["mrr"] == model.metrics["mrr"]


def test_a_refresh_that_inherits_types_keeps_the_masks():
    types = pd.DataFrame({"entity": range(4), "type": list("aabb")})
    earlier = kgdgl.CompGCN(epochs=1, dim=4).fit(benchmark(), types=types)
    later = kgdgl.CompGCN().fit(benchmark(), init_from=earlier)
    assert (later.entities.types, later.summary["test"]) == (("a", "b"), len(TEST))


def test_edge_types_without_masks_train(facts):
    graph = shop()
    graph.edges["buys"].data["test_mask"] = torch.tensor([0, 0, 0, 1], dtype=torch.uint8)
    data = LinkData.read(graph)
    assert facts(data.kg, data.test.rows) == names([(0, "buys", 1)])
    assert len(data.kg.triples) + len(data.valid) == 4


def test_each_type_has_feature_columns_of_its_own():
    graph = shop()
    graph.nodes["item"].data["feat"] = torch.tensor([[1, 2], [3, 4]]).bfloat16()
    np.testing.assert_array_equal(LinkData.read(graph).features, [[1, 2], [3, 4], *[[np.nan] * 2] * 3])
    graph.nodes["user"].data["feat"] = torch.tensor([7, 8, 9])
    assert LinkData.read(graph).features.tolist() == [[1, 2, 8], [3, 4, 8], [1, 2, 7], [1, 2, 8], [1, 2, 9]]


def test_a_recommender_reads_the_features_of_its_graph():
    graph = dgl.graph(([0, 1, 2], [3, 3, 3]))
    graph.ndata["feat"] = torch.eye(4)
    likes = pd.DataFrame({"user": list("aabbc"), "item": [0, 1, 1, 2, 0]})
    assert kgdgl.KGCN(epochs=1, holdout=0).fit(likes, graph).module.features.shape[1] == 4


def test_a_mask_with_several_splits_is_refused():
    graph = benchmark()
    graph.edata["test_edge_mask"] = graph.edata["test_edge_mask"][:, None].repeat(1, 3)
    with pytest.raises(InputError, match=r"test_edge_mask has the shape \[14, 3\]. Keep one column"):
        KnowledgeGraph.from_dgl(graph)
