import pytest
import torch

from kgdgl.graph import GraphIndex


@pytest.fixture
def triples():
    """300 skewed edges of 3 relations among 50 nodes, the last five of which are isolated."""
    ends = (torch.rand(300, 2) ** 3 * 45).long()
    return torch.stack([ends[:, 0], torch.arange(300) % 3, ends[:, 1]], dim=1)


@pytest.fixture
def index(triples):
    return GraphIndex.from_triples(triples, 50, 3)
