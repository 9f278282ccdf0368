"""What only a large graph brings about, tried on small ones."""

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from bench.planted import write_even
from kgdgl.links import focus
from kgdgl.links.paths import shortlists
from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.sketch import sketch
from kgdgl.report.figures import shortfall
from tests.links.test_link_prediction import COLUMNS
from tests.links.test_mixture import FACTS, NEW_DRUG, QUICK

TREATS = FACTS.query("relation == 'treats'")


def test_a_sketch_joins_the_entities_that_answer_the_same_queries_and_not_neighbours(device):
    heads, kinds, places = torch.randint(1 << 20, (3, 2000), generator=torch.Generator().manual_seed(0))
    heads, kinds = heads % 200, kinds % 3
    triples = torch.stack([heads, kinds, (heads + kinds + 1) % 8 + places % 25 * 8], dim=1).int()
    rows = sketch(PathGraph.of(triples.to(device), 200, 3).adjacency, 16, seed=0).cpu()
    groups, likeness = torch.arange(200) % 8, rows @ rows.T / 16
    same = groups[:, None] == groups
    assert likeness[same].min() > 0.99 and likeness[~same].max() < 0.9


def test_a_short_run_learns_where_every_relation_leads_to_another_group(tmp_path):
    write_even(tmp_path / "graph.tsv", 2000, 14_000)
    model = kgdgl.CompGCN(paths=0, epochs=3, dim=64, negatives=256, batch_size=256, holdout=0.02)
    ideal = (1 / np.arange(1, 21)).mean()  # 20 entities in a group, all as likely
    assert model.fit(tmp_path / "graph.tsv").metrics["mrr"] > ideal / 2


def test_a_lead_within_chance_is_reported_as_none():
    metrics = {"mrr": 0.003, "queries": 2000, "baseline": {"name": "frequency", "mrr": 0.002}}
    assert "BY MORE THAN CHANCE" in shortfall(metrics, "mrr")
    assert not shortfall(metrics | {"mrr": 0.02}, "mrr")


def test_with_a_target_the_largest_other_relations_give_way(monkeypatch):
    kinds = np.random.default_rng(0).permutation(np.repeat([0, 1, 3, 4], [1000, 50, 20, 200]))
    triples, targets = np.stack([kinds] * 3, axis=1), np.array([1])
    assert focus.focused_rows(triples, targets) is None
    monkeypatch.setattr(focus, "_AFFORDABLE", 0)
    rows = focus.focused_rows(triples, targets)
    assert np.bincount(kinds[rows]).tolist() == [65, 50, 0, 20, 65] and len(set(rows)) == len(rows)
    assert focus.focused_rows(triples, targets[:0]) is None


@pytest.fixture(scope="module")
def model():
    """Its shortlists hold 8 entities and what a few walks meet, and it learns from few of the other facts."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {
            "_ALL": 8,
            "_FEWEST_LIKELY": 8,
            "_SETS_OF_WALKS": 2,
            "_STEPS_IN_A_SET": 48,
        }.items():
            patch.setattr(shortlists, name, value)
        patch.setattr(focus, "_AFFORDABLE", 0)
        yield kgdgl.CompGCN(**QUICK, target_relation="treats", holdout=0.2, paths=3).fit(FACTS)


def test_walks_put_answers_that_are_not_frequent_on_the_shortlist(model):
    assert model.metrics["mrr"] > 0.9
    assert model.predict(tail="disease 7", relation="treats", facts=NEW_DRUG)["head"][0] == "new drug"


@pytest.mark.parametrize("facts", [None, NEW_DRUG], ids=["trained", "with a new entity"])
def test_on_and_off_the_shortlist_the_scores_that_rank_are_those_that_are_given(model, facts):
    model = model if facts is None else model.with_facts(facts)
    every = model.predict("drug 3", "treats", k=1000)
    for k in 5, 100, 200:
        pd.testing.assert_series_equal(model.predict("drug 3", "treats", k=k)["score"], every["score"][:k])
    together = pd.concat([TREATS[:3], every[COLUMNS]])
    assert list(model.score(together)["score"][3:]) == list(every["score"])


def test_the_test_ranks_among_all_entities_by_the_scores_of_predict(model):
    model, true = model.with_graph(FACTS), ("drug 3", "treats", "maker 0")

    def rank(end, **query):
        found = model.predict(relation="treats", k=1000, **query)
        return found["score"].rank(ascending=False)[found[end] == true[COLUMNS.index(end)]].item()

    ranks = rank("tail", head=true[0]), rank("head", tail=true[2])
    assert model.evaluate([true])["mr"] == np.mean(ranks) > 10


def test_no_path_explains_a_link_that_is_off_the_shortlist(model):
    joined = FACTS.query("relation == 'made by' and tail == 'maker 3' and head != 'drug 3'")["head"]
    assert {model.explain("drug 3", "treats", drug).empty for drug in joined} == {False, True}
