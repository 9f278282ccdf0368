import pytest
import torch

from kgdgl.classify.graphs.model import GraphModel
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.sampling.graph_batches import GraphSet


@pytest.fixture
def graphs():
    """Three graphs of 2, 1 and 3 nodes."""
    triples = torch.tensor([[0, 0, 1], [3, 1, 5], [5, 0, 4]], dtype=torch.int32)
    return GraphSet(torch.tensor([0, 2, 3, 6]), torch.tensor([0, 1, 1, 3]), triples, torch.randn(6, 4), 2)


def test_a_batch_renumbers_its_graphs_in_the_order_asked(graphs):
    batch = graphs.batch(torch.tensor([2, 1, 0]))
    messages = torch.stack([batch.index.source, batch.index.relation, batch.index.target], 1)
    assert messages.tolist() == [[0, 1, 2], [2, 0, 1], [4, 0, 5], [2, 3, 0], [1, 2, 2], [5, 2, 4]]
    assert batch.owners.tolist() == [0, 0, 0, 1, 2, 2]
    assert torch.equal(batch.features, graphs.features[[3, 4, 5, 2, 0, 1]])


@pytest.mark.parametrize("ids", [[1], [1, 0], [2, 0]])
def test_padding_changes_no_logit(graphs, ids):
    model, ids = GraphModel(4, 2, 3, GraphClassifierOptions(dim=5, members=1)), torch.tensor(ids)
    torch.testing.assert_close(model(graphs.batch(ids, graphs.room_for(2))), model(graphs.batch(ids)))
