import pytest
import torch

from kgdgl.classify.nodes.model import sharing
from kgdgl.graph.index import GraphIndex


def test_only_entities_that_several_labels_see_keep_their_vectors():
    hub, private, far = 40, 41, 42
    triples = torch.tensor([[label, 0, hub] for label in range(40)] + [[0, 0, private], [private, 0, far]])
    shares = sharing(GraphIndex.from_triples(triples, 44, 1), torch.arange(40), hops=1, seed=0)
    assert shares[hub] == pytest.approx((1 - 1 / 40) ** 3, abs=0.1)
    assert shares.nonzero().tolist() == [[hub]]
