import itertools

import pytest
import torch

import kgdgl
from kgdgl.links.graph import LinkGraph
from kgdgl.links.path_count import PathCount
from kgdgl.links.queries import Queries
from tests.links.test_link_prediction import QUICK, TEST, TRAIN, VALID


@pytest.mark.parametrize("side", ["head", "tail"])
def test_the_path_count_follows_its_definition(side):
    triples = (torch.randint(12, (30, 3)) // torch.tensor([1, 6, 1])).unique(dim=0).int()
    heads, kinds, tails = triples.long().T
    facts, linked = torch.zeros(2, 13, 13), torch.zeros(13, 13)
    facts[kinds, heads, tails] = linked[heads, tails] = linked[tails, heads] = 1
    degrees = linked.sum(1).clamp(min=1)
    alike = (linked / degrees) @ linked / (degrees[:, None] * degrees).sqrt()
    if side == "head":
        expected = alike @ facts / facts.sum(1, keepdim=True).clamp(min=1).sqrt()
    else:
        expected = facts @ alike / facts.sum(2, keepdim=True).clamp(min=1).sqrt()
    relations, subjects = torch.tensor([*itertools.product(range(4), range(13))]).T
    scorer, queries = PathCount(LinkGraph(triples, 13, 2), side), Queries(subjects, relations)
    found = scorer.scores(queries, torch.arange(13, dtype=torch.int32))
    torch.testing.assert_close(found, torch.cat([expected, expected.mT]).flatten(0, 1))
    torch.testing.assert_close(
        scorer.scores_of(queries, subjects[:, None].flip(0))[:, 0], found[range(52), subjects.flip(0)]
    )


def test_on_a_large_graph_it_is_asked_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr(PathCount, "most_queries", 30)
    metrics = kgdgl.CompGCN(**{**QUICK, "epochs": 1}).fit(TRAIN, VALID, TEST).metrics
    assert (metrics["queries"], metrics["path_count"]["sampled_queries"]) == (100, 25)
    assert metrics["path_count"]["mrr"] > 2 * metrics["baseline"]["mrr"]
