"""A trained model gives its graph back, with embeddings as node data."""

import dgl
import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from tests.contract.every_model import KEPT, write_data

pytestmark = pytest.mark.usefixtures("brief_gate")


def named_edges(graph, names):
    def ends(kind, ids):
        return names["name"].to_numpy()[graph.nodes[kind].data["row"][ids].numpy()]

    return {
        (head, kind[1], tail)
        for kind in graph.canonical_etypes
        for head, tail in zip(*map(ends, kind[::2], graph.edges(etype=kind)), strict=True)
    }


@pytest.mark.parametrize("name", ["CompGCN", "KGCN", "NodeClassifier"])
def test_the_graph_has_the_facts_and_each_entitys_vector(name, tmp_path):
    model, facts = kgdgl.load(KEPT / name), pd.read_csv(write_data(tmp_path) / "triples.csv", dtype=str)
    graph, (names, vectors) = model.to_dgl(), model.embeddings()
    found, given = named_edges(graph, names), set(facts.itertuples(index=False, name=None))
    assert found <= given and len(found) > 0.7 * len(given)
    assert np.array_equal(graph.ndata["embedding"], vectors[graph.ndata["row"]])
    graph.ndata["embedding"].zero_()
    assert model.to_dgl().ndata["embedding"].any()


def test_a_dgl_graph_comes_back_with_its_types_and_ids_and_a_new_entity_has_no_row():
    ids = torch.arange(12)
    given = dgl.heterograph({("b", "x", "a"): (ids, ids % 5), ("a", "y", "a"): (ids[:4], ids[1:5])})
    model = kgdgl.CompGCN(dim=4, epochs=1, paths=2, holdout=0, device="cpu").fit(given)
    graph, vectors = model.to_dgl(), model.embeddings()[1]
    assert graph.canonical_etypes == given.canonical_etypes
    for kind in given.canonical_etypes:
        torch.testing.assert_close(graph.edges(etype=kind), given.edges(etype=kind))
    assert np.array_equal(graph.nodes["b"].data["embedding"], vectors[model.entities.of_type("b")])
    new = pd.DataFrame({"head": ["new"], "relation": "x", "tail": "0", "head_type": "b", "tail_type": "a"})
    data = model.with_facts(new).to_dgl().nodes["b"].data
    assert (data["row"] < 0).sum() == 1
    assert torch.equal(data["embedding"].any(1), data["row"] >= 0)


def test_a_model_without_a_graph_says_so():
    with pytest.raises(kgdgl.InputError, match="no graph"):
        kgdgl.load(KEPT / "GraphClassifier").to_dgl()
