"""The default model: tables and paths, on the graph that it learnt and on others."""

import json
import signal

import numpy as np
import pandas as pd
import pytest
import torch

import kgdgl
from kgdgl.cli.main import main
from kgdgl.links.defaults import GraphSize, filled
from kgdgl.links.paths.model import PathModel
from tests.links.test_link_prediction import COLUMNS

QUICK = {"dim": 16, "batch_size": 64, "layers": 0, "regularization": 0.03, "device": "cpu"}


def medicine(prefix="", drugs=120):
    """A drug treats the disease whose gene it binds. Drugs have a maker too, which tells nothing."""
    genes = np.random.default_rng(len(prefix)).integers(60, size=drugs)
    rows = [(f"gene {gene}", "causes", f"disease {gene % 30}") for gene in range(60)]
    for drug, gene in enumerate(genes):
        ends = {"binds": f"gene {gene}", "treats": f"disease {gene % 30}", "made by": f"maker {drug % 7}"}
        rows += [(f"drug {drug}", relation, end) for relation, end in ends.items()]
    frame = pd.DataFrame(rows, columns=COLUMNS)
    return frame.assign(head=prefix + frame["head"], tail=prefix + frame["tail"])


def typed(frame):
    return frame.assign(**{f"{end}_type": frame[end].str.split().str[0] for end in ("head", "tail")})


FACTS = medicine()
NEW_DRUG = [("new drug", "binds", "gene 37"), ("new drug", "made by", "maker 1")]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("mixture")
    kgdgl.CompGCN(**QUICK, target_relation="treats", holdout=0.2).fit(typed(FACTS), out=out)
    return out


@pytest.fixture(scope="module")
def model(folder):
    return kgdgl.load(folder, device="cpu")


def test_drugs_that_have_no_indication_yet_are_found(model):
    cold = model.metrics["by_query"]["heads without such facts"]
    assert cold["mrr"] > 0.9 and cold["relation frequency mrr"] < 0.1


@pytest.mark.parametrize(
    ("given", "triples", "layers"),
    [({}, 50_000, 0), ({}, 5000, 1), ({"paths": 0}, 50_000, 1), ({"composition": "mult"}, 50_000, 1)],
)
def test_beside_paths_only_a_sparse_graph_or_a_request_gets_a_layer_over_the_tables(given, triples, layers):
    options = filled(kgdgl.CompGCN(**given).options, GraphSize(2000, 10, triples))
    assert options.layers == layers and bool(options.paths) == ("paths" not in given)


def test_a_new_entity_is_ranked_by_its_paths(model):
    assert model.predict("new drug", "treats", facts=NEW_DRUG)["tail"][0] == "disease 7"
    found = model.predict(tail="disease 7", relation="treats", facts=NEW_DRUG)
    assert tuple(found.loc[0, ["head", "head_type"]]) == ("new drug", "drug")
    with pytest.raises(kgdgl.InputError, match="Unknown entity 'new drug'"):
        model.predict("new drug", "treats")


def test_added_facts_are_known_and_held_out_no_more(model):
    treats = FACTS.query("relation == 'treats'")
    assert "disease 7" not in set(
        model.predict("new drug", "treats", facts=[*NEW_DRUG, ("new drug", "treats", "disease 7")])["tail"]
    )
    assert 0 < model.evaluate(facts=treats[:60])["triples"] < model.metrics["triples"]


def test_another_graph_is_answered_without_any_row(model):
    other = medicine("x", 80)
    test = other.query("relation == 'treats'")[:20]
    metrics = model.evaluate(test, graph=other.drop(test.index))
    assert metrics["unknown"] == 0 and metrics["mrr"] > 0.9 > metrics["baseline"]["mrr"]
    with pytest.raises(kgdgl.InputError, match="--test"):
        model.evaluate(graph=other)


def test_the_same_graph_given_again_changes_no_score(model):
    triples = FACTS.query("relation == 'treats'").assign(tail="disease 3")
    pd.testing.assert_frame_equal(model.score(triples, graph=FACTS), model.score(triples))


@pytest.mark.parametrize("way", ["with_facts", "with_graph"])
def test_an_extended_model_shares_the_weights_and_can_be_saved(folder, way, tmp_path):
    model = kgdgl.load(folder, device="cpu")
    source = pd.concat([FACTS[:200], pd.DataFrame(NEW_DRUG, columns=COLUMNS)])
    extended = getattr(model, way)(source)
    extended.save(tmp_path)
    before = extended.predict("new drug", "treats")
    pd.testing.assert_frame_equal(kgdgl.load(tmp_path, device="cpu").predict("new drug", "treats"), before)
    assert len(extended.entities) != len(model.entities)
    model.module.paths.matrices.data.zero_()
    assert not extended.predict("new drug", "treats").equals(before)


def test_an_unknown_relation_or_a_model_without_paths_is_refused(model):
    with pytest.raises(kgdgl.InputError, match="Did you mean 'binds'"):
        model.with_facts([("new drug", "bind", "gene 1")])
    alone = kgdgl.CompGCN(**QUICK, epochs=1, paths=0).fit(FACTS)
    with pytest.raises(kgdgl.InputError, match="never saw 'new drug'"):
        alone.with_facts(NEW_DRUG)


def test_an_explanation_is_the_path_as_it_stands_in_the_data(model):
    model = model.with_facts(NEW_DRUG)
    triple = "new drug", "treats", "disease 7"
    top = model.explain(*triple, k=1)
    assert list(top[COLUMNS].itertuples(index=False, name=None)) == [
        NEW_DRUG[0],
        ("gene 37", "causes", "disease 7"),
    ]
    assert set(top["path"]) == {1} and top["score"][0] == model.score([triple])["score"].item()
    every = model.explain(*triple, k=100_000).drop_duplicates("path")
    assert every["contribution"].sum() + every["unexplained"][0] == pytest.approx(every["score"][0], abs=1e-3)


def test_without_its_top_path_a_link_loses_more_than_without_other_edges(model):
    for triple in FACTS.query("relation == 'treats'")[:10].itertuples(index=False, name=None):
        top = model.explain(*triple, k=1)[COLUMNS]
        others = FACTS.query("relation == 'made by' and head == @triple[0]")
        without = (pd.concat([FACTS, edges]).drop_duplicates(keep=False) for edges in (top[:1], others))
        lower, higher = (model.score([triple], graph=rest)["score"].item() for rest in without)
        assert lower < higher - 1


@pytest.mark.parametrize("direction", ["tail", "head"])
def test_score_gives_what_predict_gave_whichever_candidates_were_asked(model, direction):
    query = {"head": "drug 3"} if direction == "tail" else {"tail": "disease 3"}
    found = model.predict(**query, relation="treats", k=20, include_known=True)
    some = model.predict(
        **query, relation="treats", candidates=list(found[direction][::3]), include_known=True
    )
    assert list(some["score"]) == list(found["score"][::3])
    scored = model.score(found[COLUMNS], direction=direction)
    pd.testing.assert_frame_equal(
        scored[["score", "probability"]], found[["score", "probability"]], check_exact=True
    )


def test_known_facts_score_above_wrong_ones(model):
    true = FACTS.query("relation == 'treats'")
    false = true.assign(tail=[f"disease {(int(name[8:]) + 1) % 30}" for name in true["tail"]])
    assert (model.score(true)["score"] > model.score(false)["score"]).all()
    assert model.predict("drug 0", "treats", include_known=True)["tail"][0] == true["tail"].iloc[0]
    assert list(model.explain(*true.iloc[0], k=1)["relation"]) == ["binds", "causes"]
    assert model.evaluate(true, graph=FACTS)["mrr"] > 0.9


def test_probabilities_match_how_often_answers_are_right():
    random = np.random.default_rng(0)
    genes = random.integers(60, size=900)
    diseases = np.where(random.random(900) < 0.6, genes % 30, random.integers(30, size=900))
    rows = [(f"drug {drug}", "binds", f"gene {gene}") for drug, gene in enumerate(genes)]
    treats = pd.DataFrame({"head": [row[0] for row in rows], "relation": "treats", "tail": diseases})
    treats["tail"] = "disease " + treats["tail"].astype(str)
    train = pd.concat([FACTS[:60], pd.DataFrame(rows, columns=COLUMNS), treats[600:]])
    model = kgdgl.CompGCN(**QUICK, epochs=16, target_relation="treats").fit(train, treats[:300])
    top = model.predict(queries=treats[300:600].assign(tail="?"), k=1)
    right = (top["tail"].to_numpy() == treats["tail"][300:600].to_numpy()).mean()
    assert 0.5 < right < 0.7 and top["probability"].mean() == pytest.approx(right, abs=0.15)


@pytest.mark.parametrize("options", [{}, {"holdout": 0}], ids=str)
@pytest.mark.parametrize("mirrored", [False, True])
def test_where_leading_implies_membership_a_missing_membership_ranks_first(options, mirrored):
    teams = np.random.default_rng(0).integers(60, size=(300, 2))
    rows = [(f"p{person}", "member", f"t{team}") for person, both in enumerate(teams) for team in both]
    leads = [(f"p{person}", "leads", f"t{teams[person, 0]}") for person in range(100)]
    missing = {(head, "member", tail) for head, _, tail in leads[:10]}
    rows = [row for row in rows if row not in missing]
    rows += [(tail, "has", head) for head, _, tail in rows] * mirrored
    model = kgdgl.CompGCN(**QUICK, **options, epochs=16).fit(pd.DataFrame(rows + leads, columns=COLUMNS))
    top = model.predict(queries=[(head, "member", "?") for head, _, _ in leads[:10]], k=1)
    assert list(top["tail"]) == [tail for _, _, tail in leads[:10]]


def test_a_run_interrupted_among_the_paths_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("kgdgl.links.gating._STEPS", 6)

    def fit(**run):
        return kgdgl.CompGCN(**QUICK, epochs=6, threads=1).fit(FACTS, **run)

    def interrupt(module, _):
        if isinstance(module, PathModel) and module.training:
            signal.raise_signal(signal.SIGINT)

    with (
        torch.nn.modules.module.register_module_forward_pre_hook(interrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        fit(out=tmp_path)
    assert json.loads((tmp_path / "checkpoint.json").read_text())["stages"]["paths"]["step"] > 0
    resumed = fit(out=tmp_path, resume=True)
    torch.testing.assert_close(resumed.module.state_dict(), fit().module.state_dict(), atol=0, rtol=0)


def test_a_refresh_starts_from_the_earlier_paths(model):
    later = kgdgl.CompGCN(epochs=1, lr=1e-9, device="cpu").fit(FACTS, init_from=model)
    assert later.predict("new drug", "treats", facts=NEW_DRUG)["tail"][0] == "disease 7"


def test_the_report_shows_paths_and_both_baselines(model, tmp_path):
    more = FACTS.query("relation == 'binds'").assign(tail="gene 0")
    kgdgl.CompGCN(epochs=1, lr=1e-9, device="cpu").fit(
        pd.concat([FACTS, more]), init_from=model, out=tmp_path
    )
    page = (tmp_path / "report.html").read_text()
    assert (
        "–binds→ gene 0 –causes→ disease 0" in page and "path count" in page and "relation frequency" in page
    )


def test_the_commands_take_facts_a_graph_and_a_direction(folder, tmp_path, capsys):
    (new := tmp_path / "new.csv").write_text("\n".join(map(",".join, NEW_DRUG)))
    (asked := tmp_path / "asked.csv").write_text("head,relation,tail\nnew drug,treats,disease 7\n")
    FACTS.to_csv(graph := tmp_path / "graph.csv", index=False)

    def run(command, *flags):
        both = "--graph", graph, "--facts", new
        assert main([command, *map(str, (folder, *flags, *both)), "--format", "json"]) == 0
        return json.loads(capsys.readouterr().out)

    best = run("predict", "--tail", "disease 7", "--relation", "treats")[0]
    assert (
        best["head"] == "new drug" and run("score", asked, "--direction", "head")[0]["score"] == best["score"]
    )
    assert (
        run("explain", "--head", "new drug", "--relation", "treats", "--tail", "disease 7")[0]["tail"]
        == "gene 37"
    )
    assert run("evaluate", "--test", asked)["mrr"] == 1


def test_a_test_leaves_out_what_the_tables_learnt_even_if_the_graph_lacks_it(model):
    treats = FACTS.query("relation == 'treats'")
    metrics = model.evaluate(treats, graph=FACTS.drop(treats.index))
    assert metrics["triples"] == model.summary["valid"] + model.summary["test"]


def test_a_refresh_may_add_a_layer_and_allows_the_loops_that_its_data_has(model):
    loops = pd.DataFrame({"head": [f"drug {n}" for n in range(30)], "relation": "treats"})
    facts = pd.concat([FACTS, loops.assign(tail=loops["head"])])
    later = kgdgl.CompGCN(epochs=1, lr=1e-9, layers=1, device="cpu").fit(facts, init_from=model)
    assert later.score([("drug 1", "treats", "drug 1")])["score"].item() > -50
    old, new = (each.embeddings()[1] for each in (model, later))
    assert np.corrcoef(old.ravel(), new.ravel())[0, 1] > 0.95


def test_a_budget_too_short_for_paths_says_so_and_a_refresh_brings_them_back(caplog):
    hurried = kgdgl.CompGCN(**QUICK, max_minutes=0.001).fit(FACTS)
    assert not hurried.options.paths and "too short for paths" in caplog.text
    assert kgdgl.CompGCN(max_minutes=9, epochs=1, device="cpu").fit(FACTS, init_from=hurried).options.paths
