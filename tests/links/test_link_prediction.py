import dataclasses
import itertools
import re

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from bench.planted import write_planted
from kgdgl.answers import tiles
from kgdgl.data.splits import HeldOut
from kgdgl.graph.index import GraphIndex
from kgdgl.links import chunks
from kgdgl.links.defaults import GraphSize, filled, memory_needs
from kgdgl.links.metrics import tested as sample_of
from kgdgl.links.model.tables import TableModel
from kgdgl.links.options import LinkOptions
from kgdgl.links.tuning import peak_of

COLUMNS = ["head", "relation", "tail"]
QUICK = {"dim": 16, "epochs": 12, "batch_size": 48, "regularization": 0.01, "layer_start": "mean"}
QUICK |= {"paths": 0, "device": "cpu"}


def clubs():
    """Ten clubs of eight. Members like the next club's members, and only those."""
    members = [(club, f"{club}{seat:02}") for club in range(10) for seat in range(8)]
    rows = [(name, "in", f"club {club}") for club, name in members]
    rows += [(a, "likes", b) for (i, a), (j, b) in itertools.product(members, members) if j == (i + 1) % 10]
    frame = pd.DataFrame(rows, columns=COLUMNS).sample(frac=1, random_state=0)
    return frame[100:], frame[:50], frame[50:100]


TRAIN, VALID, TEST = clubs()


@pytest.fixture(scope="module", params=[0, 3], ids=["tables", "mixture"])
def model(request):
    return kgdgl.CompGCN(**{**QUICK, "paths": request.param}).fit(TRAIN, VALID, TEST)


@pytest.mark.parametrize("alike", [False, True])
def test_candidates_in_chunks_get_the_same_ranks_and_answers(monkeypatch, alike):
    model, queries = (
        kgdgl.CompGCN(**{**QUICK, "epochs": 2, "layers": 0}).fit(TRAIN, VALID, TEST),
        TEST.assign(tail="?"),
    )
    if alike:
        with torch.no_grad():
            model.module.tables.inputs.weight[:] = model.module.tables.inputs.weight[0].clone()
    expected = model.evaluate(TEST), model.predict(queries=queries, k=2)
    monkeypatch.setattr(chunks, "_MANY", 0)
    monkeypatch.setattr(chunks, "CHUNK", 32)
    monkeypatch.setattr(tiles, "_MAX_TILE_ROWS", 24)
    assert model.evaluate(TEST) == expected[0]
    columns = ["score"] if alike else ["tail", "score"]
    pd.testing.assert_frame_equal(model.predict(queries=queries, k=2)[columns], expected[1][columns])


def test_it_learns_what_frequency_cannot(model):
    assert model.metrics["split"] == "test"
    assert model.metrics["mrr"] > 0.85 > 0.2 > model.metrics["baseline"]["mrr"]
    assert model.evaluate() == model.evaluate(TEST) == model.metrics
    assert model.breakdown()["count"].sum() == 100


@pytest.mark.parametrize(
    "composition, decoder",
    [
        *itertools.product(["sub", "mult", "corr"], ["transe", "distmult", "conve", "complex"]),
        ("mult", "rotate"),
    ],
)
def test_every_pair_learns_at_an_odd_dimension(composition, decoder):
    options = {**QUICK, "dim": 15, "epochs": 6, "composition": composition, "decoder": decoder}
    assert kgdgl.CompGCN(**options).fit(TRAIN, VALID).metrics["mrr"] > 0.2


@pytest.mark.parametrize(
    "options",
    [
        {"layers": 0},
        {"layers": 2, "neighbors": 3, "hide_targets": True, "edge_dropout": 0.2},
        {"bases": 2, "hide_targets": True, "mask_known": True},
        {"negatives": 20, "precision": "float32"},
        {"residual": False, "input_dim": 9, "lr": 0.03},
        {
            "preset": "paper",
            "filters": 4,
            "kernel_size": 3,
            "batch_size": 32,
            "lr": 0.03,
            "dropout": 0,
            "decoder_dropout": 0,
            "epochs": 30,
        },
    ],
    ids=str,
)
def test_other_settings_learn_and_survive_saving(options, tmp_path):
    trained = kgdgl.CompGCN(**{**QUICK, **options}).fit(TRAIN, VALID)
    assert trained.metrics["mrr"] > 0.3
    trained.save(tmp_path / "model")
    pd.testing.assert_frame_equal(kgdgl.load(tmp_path / "model").score(TEST), trained.score(TEST))


def test_head_queries_use_the_inverse_relation(model):
    heads = model.predict(tail="300", relation="likes", k=8, include_known=True)
    tails = model.predict(head="300", relation="likes", k=8, include_known=True)
    assert set(heads["head"].str[0]) == {"2"} and set(heads["tail"]) == {"300"}
    assert set(tails["tail"].str[0]) == {"4"} and list(tails["rank"]) == list(range(1, 9))
    both = model.predict(queries=[("?", "likes", "300"), ("300", "likes", "?")], k=8, include_known=True)
    pd.testing.assert_frame_equal(both, pd.concat([heads, tails], ignore_index=True))


def test_facts_of_every_part_are_left_out(model):
    head = TEST[TEST["relation"] == "likes"]["head"].iloc[0]
    found = model.predict(head=head, relation="likes", k=1000)
    assert len(found) == 90 - 8 and found.merge(pd.concat([TRAIN, VALID, TEST])).empty
    assert found["tail"].iloc[-1] == head  # the relation has no loops


def test_a_triple_has_one_score_in_any_batch(model):
    queries = TEST.assign(tail="?")
    batch = model.predict(queries=queries, k=3)
    assert list(model.score(batch[COLUMNS])["score"]) == list(batch["score"])
    assert list(model.predict(*TEST.iloc[0, :2], k=3)["score"]) == list(batch["score"][:3])


def test_metrics_match_ranks_read_from_predictions(model):
    ranks = []
    for triple in TEST.itertuples():
        for asked, given in ("head", "tail"), ("tail", "head"):
            query = {given: getattr(triple, given), "relation": triple.relation, "k": 90}
            every = model.predict(**query, include_known=True).set_index(asked)["score"]
            ranks.append(1 + (model.predict(**query)["score"] > every[getattr(triple, asked)]).sum())
    assert model.metrics["mr"] == pytest.approx(np.mean(ranks))
    assert model.metrics["mrr"] == pytest.approx(np.mean(1 / np.array(ranks)))


def test_unknown_test_names_stay_in_the_denominator(model):
    strangers = TEST.assign(head=[f"new {i}" for i in range(50)])
    metrics = model.evaluate(pd.concat([TEST, strangers]))
    assert metrics["unknown"] == 50 and metrics["mrr"] == pytest.approx(model.metrics["mrr"] / 2)


def test_a_test_of_unknown_names_alone_earns_nothing(model):
    metrics = model.evaluate(pd.DataFrame([("ann", "likes", "bo")], columns=COLUMNS))
    assert (metrics["mrr"], metrics["baseline"]["mrr"], metrics["queries"]) == (0, 0, 2)


def test_candidates_that_answer_no_test_fact_are_refused(model):
    with pytest.raises(kgdgl.InputError, match="among the candidates"):
        model.evaluate(TEST[TEST["relation"] == "likes"], candidates=["club 0"])


def test_the_breakdown_follows_changed_weights():
    model = kgdgl.CompGCN(**{**QUICK, "epochs": 2}).fit(TRAIN, VALID)
    before = model.breakdown()["mrr"].tolist()
    with torch.no_grad():
        model.module.tables.relations.weight.neg_()
    assert model.breakdown()["mrr"].tolist() != before


def test_test_facts_do_not_steer_training(model):
    other = kgdgl.CompGCN(**{**QUICK, "paths": model.options.paths}).fit(
        TRAIN, VALID, TEST.assign(tail=TEST["tail"].to_numpy()[::-1])
    )
    pd.testing.assert_frame_equal(other.score(TEST), model.score(TEST), check_exact=True)
    assert [point["valid"] for point in other.history] == [point["valid"] for point in model.history]


def test_only_training_facts_send_messages(model):
    reasons = pd.concat(model.explain(*triple, k=1000) for triple in TEST.head(5).to_numpy())
    assert len(reasons.merge(TRAIN)) == len(reasons) > 0


def test_unknown_names_in_a_batch_follow_the_rule(model):
    queries = pd.DataFrame([["nobody", "in", "?"], ["?", "likes", "100"]], columns=COLUMNS)
    with pytest.raises(kgdgl.InputError, match="nobody"):
        model.predict(queries=queries)
    assert set(model.predict(queries=queries, unknown="skip")["tail"]) == {"100"}
    popular = model.predict(queries=queries, k=2, unknown="popular")
    assert list(popular["head"][:2]) == ["nobody"] * 2 and popular["tail"][:2].str.startswith("club").all()
    assert model.predict("nobody", "in", unknown="skip").empty


def test_candidates_restrict_answers_and_ranks(model):
    names = [f"club {club}" for club in range(10)]
    assert set(model.predict(head="100", relation="in", candidates=names, include_known=True)["tail"]) == set(
        names
    )
    assert model.evaluate(candidates=names)["queries"] == (TEST["relation"] == "in").sum()
    assert model.similar("100", k=1, candidates=["100", "101", "500"])["entity"].item() == "101"


def test_answers_have_the_type_that_their_relation_takes():
    typed = TRAIN.assign(head_type="member", tail_type=np.where(TRAIN["relation"] == "in", "club", "member"))
    trained = kgdgl.CompGCN(**{**QUICK, "epochs": 1}).fit(typed)
    assert set(trained.predict("100", "in", k=99)["tail_type"]) == {"club"}
    assert set(trained.predict(tail="club 1", relation="in", k=99)["head_type"]) == {"member"}
    assert set(trained.predict("100", "in", type="member")["tail_type"]) == {"member"}


def test_the_type_or_the_relation_settles_candidates_that_types_share(tmp_path):
    rows = [(drug, "drug", "treats", (drug + step) % 4, "disease") for drug in range(4) for step in range(2)]
    typed = pd.DataFrame(rows, columns=["head", "head_type", "relation", "tail", "tail_type"])
    trained = kgdgl.CompGCN(**{**QUICK, "epochs": 1, "holdout": 0}).fit(typed)
    (listed := tmp_path / "ids.txt").write_text("1\n2\n")
    for type in None, "drug":
        for query in {"tail": 0, "relation": "treats"}, {"queries": [("?", "treats", 0)]}:
            found = trained.predict(**query, candidates=listed, type=type)
            assert sorted(found["head_type"] + found["head"]) == ["drug1", "drug2"]
        found = trained.similar("drug::0", candidates=listed, type=type)
        assert sorted(found["entity_type"] + found["entity"]) == ["drug1", "drug2"]
    with pytest.raises(kgdgl.InputError, match=r"ids.txt, line 1: '1' is the name of a disease and.*--type"):
        trained.evaluate(typed, candidates=listed)  # it asks for drugs and for diseases


def test_supplied_negatives_are_ranked_by_id(model):
    likes = TEST[TEST["relation"] == "likes"]
    arrays = {name: likes[name].to_numpy(str) for name in COLUMNS}
    arrays["tail_neg"] = np.stack([arrays["head"], arrays["tail"], np.full(len(likes), "club 1")], axis=1)
    metrics = model.evaluate(negatives=arrays)
    assert metrics["queries"] == len(likes) and metrics["mr"] == 1.5  # it ties with itself alone


def test_a_large_test_part_is_sampled_and_says_so(model, monkeypatch, tmp_path):
    monkeypatch.setattr("kgdgl.links.metrics._MIN_SAMPLE", 20)
    monkeypatch.setattr("kgdgl.links.metrics._TEST_PRODUCTS", 1)
    model.save(tmp_path)
    metrics = kgdgl.load(tmp_path).evaluate()
    assert (metrics["triples"], metrics["sampled_from"]) == (20, 50)
    assert model.evaluate(TEST)["triples"] == 50


def test_with_paths_our_own_test_is_sampled_sooner_than_the_users():
    rows = np.arange(30_000, dtype=np.int32).reshape(-1, 3)

    def size(withheld, paths):
        return len(sample_of(HeldOut.of(rows), withheld, 30_000, LinkOptions(paths=paths, dim=128)))

    assert (size(rows[:0], 3), size(rows, 0), size(rows, 3)) == (10_000, 10_000, 2083)


def test_removing_the_edges_that_add_most_to_the_tables_lowers_the_score_most():
    model = kgdgl.CompGCN(**QUICK).fit(TRAIN, VALID, TEST)

    def score_without(edges, triple):
        rest = pd.concat([TRAIN, edges[COLUMNS].drop_duplicates()]).drop_duplicates(keep=False)
        return model.score([triple], graph=rest)["score"].item()

    for triple in TEST.head(6).itertuples(index=False, name=None):
        reasons = model.explain(*triple, k=1000)
        last = reasons["rank"].max()
        top, *others = (
            score_without(reasons[reasons["rank"].between(first + 1, first + 3)], triple)
            for first in (0, last // 2, last - 3)
        )
        assert top < min(others)


def test_features_place_entities_that_have_few_edges():
    sparse = TRAIN[TRAIN["relation"] == "likes"].head(90)
    names = sorted({*sparse["head"], *sparse["tail"]})
    others = pd.concat([TRAIN, VALID, TEST]).drop(sparse.index)  # a small test would vary with the seed
    test = others[others["head"].isin(names) & others["tail"].isin(names)]
    features = pd.get_dummies([name[0] for name in names], prefix="f", dtype=float) * 1000
    features.insert(0, "entity", names)
    fits = (
        kgdgl.CompGCN(**{**QUICK, "epochs": 30, "regularization": 0.1, "holdout": 0}).fit(
            sparse, features=given
        )
        for given in (features, None)
    )
    informed, blind = (fit.evaluate(test)["hits@10"] for fit in fits)
    assert informed > blind + 0.15


@pytest.mark.parametrize("options", [{"composition": "sub"}, {"composition": "corr"}, {"bases": 3}], ids=str)
def test_a_layer_can_start_as_the_mean_of_the_neighbours(options):
    settings = filled(kgdgl.CompGCN(dim=9, layer_start="mean", **options).options, GraphSize(3, 2, 2))
    encoder = TableModel(3, 2, None, settings).encoder
    nodes, index = torch.randn(3, 9), GraphIndex.from_triples(torch.tensor([[1, 0, 0], [0, 1, 2]]), 3, 2)
    added, mean = encoder.infer(index, nodes)[0][0] - nodes[0], nodes[1:].mean(0)
    assert (added - mean).norm() < 0.25 * mean.norm()


def test_one_epoch_finds_the_groups_of_a_sparse_graph(tmp_path):
    write_planted(tmp_path / "graph.tsv", 8000, 20, 56000)
    metrics = (
        kgdgl.CompGCN(paths=0, epochs=1, dim=64, negatives=256, batch_size=256, holdout=0.01)
        .fit(tmp_path / "graph.tsv")
        .metrics
    )
    assert metrics["mrr"] > 3 * metrics["baseline"]["mrr"]


def test_the_regularisation_is_the_peak_of_its_trials_and_is_saved(tmp_path, caplog):
    caplog.set_level("INFO", "kgdgl")
    kgdgl.CompGCN(dim=8, epochs=8, batch_size=48, paths=0, layer_start="random").fit(
        TRAIN, VALID, out=tmp_path / "model"
    )
    trials = {
        float(mrr): float(n3) for n3, mrr in re.findall(r"regularization (\S+): \D+(\S+)\.", caplog.text)
    }
    chosen = kgdgl.load(tmp_path / "model").options.regularization
    assert len(trials) >= 3 and 1 / 1.8 < chosen / trials[max(trials)] < 1.8


@pytest.mark.parametrize(("peak", "found"), [(-1.7, -1.7), (-0.4, -0.4), (0, 0), (1.2, 1.2), (9, 5)])
def test_the_search_finds_a_peak(peak, found):
    assert peak_of(lambda step: 100 - (step - peak) ** 2, 6) == pytest.approx(found)


@pytest.mark.parametrize("collapsed", [0.3, 0.0, -np.inf])
def test_a_collapsed_trial_does_not_drag_the_peak_down(collapsed):
    assert peak_of({0: 0.45, 1: 0.48, 2: collapsed}.get, 6) == 1
    assert peak_of({0: 0.4799, 1: 0.48, 2: collapsed}.get, 6) == pytest.approx(0.5, abs=0.01)


def test_a_large_graph_is_sampled_and_fits_in_eight_gibibytes():
    size = GraphSize(2_500_000, 535, 17_000_000)
    options = filled(kgdgl.CompGCN().options, size)
    assert options.neighbors > 0 and sum(need.bytes for need in memory_needs(options, size)) < 8 * 2**30
    assert filled(dataclasses.replace(options, neighbors=None), GraphSize(100, 5, 5000)).neighbors == -1


def test_umls_passes_its_target_with_default_options(public_data):
    assert kgdgl.CompGCN().fit(public_data / "umls").metrics["mrr"] >= 0.90
