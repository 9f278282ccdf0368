import numpy as np
import pandas as pd
import pytest
import torch

from kgdgl import InputError
from kgdgl.classify.graphs.data import GraphData
from kgdgl.classify.nodes.data import NodeData
from kgdgl.classify.options import LabelOptions

CHAIN = pd.DataFrame({"head": [f"n{i}" for i in range(100)], "relation": "value", "tail": "1.0"})
TU = {
    "A": "3, 4\n1, 2\n2, 1\n",
    "graph_indicator": "1\n1\n2\n2\n3\n",
    "graph_labels": "1\n-1\n1\n",
    "edge_labels": "7\n0\n0\n",
    "node_labels": "0\n5\n5\n5\n0\n",
    "node_attributes": "0.5\n0\n0\n0\n2\n",
}


@pytest.fixture
def tu(file):
    def write(**changed):
        return [file(text, f"tu/X_{part}.txt") for part, text in (TU | changed).items()][0].parent  # noqa: RUF015

    return write


def test_labels_are_split_by_class_and_a_rare_class_stays_in_training():
    labels = pd.DataFrame({"node": CHAIN["head"], "class": ["a"] * 79 + ["b"] * 20 + ["rare"]})
    data = NodeData.read(CHAIN, labels, options=LabelOptions(holdout=0.2))
    counts = [
        np.bincount(rows[:, 1], minlength=3).tolist()
        for rows in (data.train, data.valid.rows, data.test.rows)
    ]
    assert counts == [[47, 12, 1], [16, 4, 0], [16, 4, 0]]


def test_the_entity_column_is_the_one_that_holds_entities(file):
    labels = file("bond\tid\tlabel_toxic\nn1\t1.0\t0.0\nn2\t2.0\t1.0\nn3\t3.0\t\ngone\t4.0\t2.0\n")
    data = NodeData.read(CHAIN, labels, test=file("n4,1\nn5,7\nlost,0\nn1,0\n", "test.csv"))
    assert data.kg.entities.names_of(data.train[:, 0]).tolist() == ["n1", "n2"]
    assert data.classes.names.to_pylist() == ["0.0", "1.0"]
    assert (data.test.rows[:, 1].tolist(), len(data.test), data.summary["labels_outside_the_graph"]) == (
        [1],
        3,
        1,
    )


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ("n1,a\nn2,b\nn1,b\n", "line 3.*second class"),
        ("n1,a\nn2,a\n", "only one class"),
        ("m1,a\n", "labels no entity"),
    ],
)
def test_bad_labels_are_refused(file, labels, message):
    with pytest.raises(InputError, match=message):
        NodeData.read(CHAIN, file(labels))


def test_a_tu_folder_gives_graphs_end_to_end(tu):
    data = GraphData.read(tu())
    assert (data.node_offsets.tolist(), data.edge_offsets.tolist()) == ([0, 2, 4, 5], [0, 2, 3, 3])
    assert data.triples.tolist() == [[0, 0, 1], [1, 0, 0], [2, 1, 3]]
    assert data.features.tolist() == [[1, 0, 0.5], [0, 1, 0], [0, 1, 0], [0, 1, 0], [1, 0, 2]]
    assert data.schema.classes.names_of(data.labels).tolist() == ["1", "-1", "1"]
    assert data.names.names.to_pylist() == ["1", "2", "3"]


def test_new_graphs_are_numbered_as_the_training_graphs_were(tu):
    schema = GraphData.read(tu()).schema
    data = GraphData.read(
        tu(node_labels="5\n5\n5\n5\n9\n", edge_labels="7\n7\n3\n", graph_labels="1\n1\n4\n"), like=schema
    )
    assert data.features[:, :2].tolist() == [[0, 1]] * 4 + [[0, 0]]
    assert (data.triples[:, 1].tolist(), data.labels.tolist()) == ([1, 1], [1, 1, -1])
    with pytest.raises(InputError, match="same fields"):
        GraphData.read(tu(node_attributes="1,2\n" * 5), like=schema)


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"A": "1, 2\n1, 6\n2, 1\n"}, "X_A.txt, line 2: nodes are numbered 1 to 5"),
        ({"A": "1, 2\n1, 2\n2, 3\n"}, "X_A.txt, line 3: an edge must stay"),
        ({"A": "1, 2\n1\n"}, "X_A.txt must hold numbers"),
        ({"graph_indicator": "1\n1\n3\n3\n3\n"}, "indicator.txt, line 3"),
        ({"graph_labels": "1\n"}, "graph_labels.txt has 1 lines.*needs 3"),
        ({"node_attributes": "1\nnan\n1\n1\n1\n"}, "attributes.txt, line 2"),
    ],
)
def test_a_broken_tu_folder_is_refused(tu, changed, message):
    with pytest.raises(InputError, match=message):
        GraphData.read(tu(**changed))


def test_dgl_graphs_give_what_their_tu_folder_gives(tu):
    import dgl

    graphs = [dgl.graph(([0, 1], [1, 0])), dgl.graph(([0], [1])), dgl.graph(([], []), num_nodes=1)]
    fields = [([0, 5], [0.5, 0], [0, 0]), ([5, 5], [0.0, 0], [7]), ([0], [2.0], [])]
    for graph, (labels, attributes, relations) in zip(graphs, fields, strict=True):
        graph.ndata.update(label=torch.tensor(labels), feat=torch.tensor(attributes))
        graph.edata["label"] = torch.tensor(relations, dtype=torch.int64)
    labels, expected = torch.tensor([1, -1, 1]), GraphData.read(tu()).fingerprint
    assert GraphData.read(graphs, labels).fingerprint == expected
    assert GraphData.read(dgl.batch(graphs), ["1", "-1", "1"]).fingerprint == expected
    assert GraphData.read(list(zip(graphs, labels, strict=True))).fingerprint == expected
    with pytest.raises(InputError, match="3 graphs but 2 labels"):
        GraphData.read(graphs, [0, 1])


def test_types_or_degrees_stand_in_for_missing_labels():
    import dgl

    typed = GraphData.read(
        [dgl.heterograph({("c", "bond", "o"): ([0], [0]), ("o", "ring", "o"): ([0], [1])})]
    )
    assert (typed.features.argmax(1).tolist(), typed.triples.tolist()) == ([0, 1, 1], [[0, 0, 1], [1, 1, 2]])
    assert GraphData.read([dgl.graph(([0, 1], [2, 2]))]).schema.node_labels.names.to_pylist() == ["0", "2"]


def test_each_node_type_has_attributes_of_its_own_unless_the_model_has_none():
    import dgl

    graph = dgl.heterograph({("c", "bond", "o"): ([0], [1]), ("h", "bond", "o"): ([0], [0])})
    without = GraphData.read([graph]).schema
    graph.nodes["c"].data["feat"], graph.nodes["o"].data["feat"] = (
        torch.tensor([[1.0, 2]]),
        torch.tensor([3.0, 4]),
    )
    assert GraphData.read([graph]).features[:, 3:].tolist() == [[1, 2, 0], [0, 0, 0], [0, 0, 3], [0, 0, 4]]
    assert GraphData.read([graph], like=without).features.shape == (4, 3)
