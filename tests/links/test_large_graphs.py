"""What only a large graph brings about, tried on small ones."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from bench.planted import write_even
from kgdgl.links import chunks, focus, objective, shortlist
from kgdgl.links.defaults import GraphSize, filled
from kgdgl.links.options import LinkOptions
from kgdgl.links.paths import shortlists
from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.queries import Queries
from kgdgl.links.sketch import sketch
from kgdgl.ops.generators import seed_generators
from kgdgl.ops.known import Known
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


@pytest.mark.parametrize("start", [None, "random"])
def test_where_every_relation_leads_to_another_group_a_short_run_learns_or_says_so(tmp_path, caplog, start):
    write_even(tmp_path / "graph.tsv", 2000, 10_000)
    quick = {"paths": 0, "epochs": 3, "dim": 64, "negatives": 256, "batch_size": 256, "holdout": 0.02}
    model = kgdgl.CompGCN(**quick, layer_start=start).fit(tmp_path / "graph.tsv")
    ideal = (1 / np.arange(1, 21)).mean()  # 20 entities in a group, all as likely
    has_learnt = model.metrics["mrr"] > ideal / 2
    assert has_learnt == (start is None) != ("DOES NOT BEAT ITS BASELINE" in caplog.text)


@pytest.mark.parametrize("is_corrected", [True, False])
def test_with_few_negatives_the_tables_still_learn_which_answers_are_frequent(monkeypatch, is_corrected):
    if not is_corrected:
        monkeypatch.setattr(objective, "_DENSE_DRAW", 4096)
        monkeypatch.setattr(objective, "_THIN_DRAW", 8192)
    random = np.random.default_rng(0)
    heads, places = random.integers(2048, size=8000), (256 * random.random(8000) ** 6).astype(int)
    facts = pd.DataFrame({"head": heads, "relation": "r", "tail": (heads + 1) % 8 + 8 * places}).astype(str)
    quick = {"paths": 0, "epochs": 3, "dim": 32, "negatives": 8, "batch_size": 256, "holdout": 0.02}
    mrr = kgdgl.CompGCN(**quick).fit(facts).metrics["by_query"]["tails"]["mrr"]
    assert (mrr > 0.17) == is_corrected


def test_a_lead_within_chance_is_reported_as_none():
    metrics = {"mrr": 0.003, "queries": 2000, "baseline": {"name": "frequency", "mrr": 0.002}}
    assert "BY MORE THAN CHANCE" in shortfall(metrics | {"interval": {"mrr": [0.0015, 0.005]}}, "mrr")
    assert not shortfall(metrics | {"interval": {"mrr": [0.0025, 0.004]}}, "mrr")


@pytest.mark.parametrize(
    ("given", "triples", "layers"), [({}, 900_000, 0), ({"epochs": 7}, 900_000, 1), ({}, 1_100_000, 1)]
)
def test_a_run_without_trials_has_a_layer_to_start_from_the_structure(given, triples, layers):
    assert filled(LinkOptions(**given), GraphSize(10_000, 20, triples)).layers == layers


@pytest.mark.parametrize(
    ("triples", "targets", "frontier", "share"),
    [(2_400_000, 0, 2048, 0.5), (2_400_000, 120_000, 32768, 0.9), (40_000, 700, 2048, 0.5)],
)
def test_on_a_large_graph_a_target_gets_a_wider_frontier_and_more_queries(triples, targets, frontier, share):
    size = GraphSize(triples // 3, 15, triples, 100, targets)
    assert (filled(LinkOptions(), size).frontier, size.for_paths.target_share) == (frontier, share)


@pytest.mark.parametrize(
    ("entities", "triples", "negatives"),
    [(14_541, 272_115, 2048), (40_943, 86_835, 4096), (30_000, 200_000, 1024), (2_500_000, 17_000_000, 256)],
)
def test_negatives_grow_fewer_as_an_epoch_grows_dearer(entities, triples, negatives):
    assert filled(LinkOptions(), GraphSize(entities, 20, triples)).negatives == negatives


def test_rivals_drawn_by_score_stand_for_the_probability_of_all_the_others(monkeypatch, device):
    monkeypatch.setattr(shortlist, "_FEW_ENTITIES", 0)
    counts = (1e4 / torch.arange(1, 20_001, device=device)).log()
    scorer = SimpleNamespace(scores=lambda queries, _: counts.repeat(len(queries.subjects), 1))
    seed_generators(0)
    zeros = torch.zeros(8, dtype=torch.int32, device=device)
    known = Known(zeros.long(), zeros.long() + 1, zeros[:1])
    listed = shortlist.shortlist([scorer], Queries(zeros, zeros), zeros, known, len(counts))
    totals = (listed.scores[0].exp() * listed.weights).sum(1) / counts.exp().sum()
    assert (totals - 1).abs().max() < 0.2 and listed.weights.max() > 10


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
        patch.setattr(shortlist, "_FEW_ENTITIES", 0)
        yield kgdgl.CompGCN(**QUICK, target_relation="treats", holdout=0.2, paths=3, frontier=64).fit(FACTS)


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


@pytest.mark.parametrize("facts", [None, NEW_DRUG], ids=["trained", "with a new entity"])
def test_a_mixture_ranks_and_answers_the_same_a_chunk_at_a_time(model, facts, monkeypatch):
    model, queries = model if facts is None else model.with_facts(facts), TREATS[:20].assign(tail="?")
    test = TREATS[:20].assign(tail=[f"maker {number % 4}" for number in range(20)])
    expected = model.evaluate(test), model.predict(queries=queries, k=4)
    monkeypatch.setattr(chunks, "_MANY", 0)
    monkeypatch.setattr(chunks, "CHUNK", 64)
    assert model.evaluate(test)["mr"] == pytest.approx(expected[0]["mr"]) and expected[0]["mr"] > 10
    pd.testing.assert_frame_equal(model.predict(queries=queries, k=4), expected[1])


def test_no_path_explains_a_link_that_is_off_the_shortlist(model):
    joined = FACTS.query("relation == 'made by' and tail == 'maker 3' and head != 'drug 3'")["head"]
    assert {model.explain("drug 3", "treats", drug).empty for drug in joined} == {False, True}


def test_a_saved_model_keeps_its_frontier(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = kgdgl.load(tmp_path / "model")
    pd.testing.assert_frame_equal(loaded.predict("drug 3", "treats"), model.predict("drug 3", "treats"))
    assert loaded.module.paths.limits.budget == 64
