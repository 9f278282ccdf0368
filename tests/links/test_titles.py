"""Asking by title, and answers that say what is known."""

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import kgdgl
from tests.links.test_mixture import FACTS, QUICK, typed

TITLES = {"drug 1": "Aspirin", "drug 2": "Twin", "drug 3": "Twin", "gene 1": "Insulin", "binds": "Binds to"}
NAMES = {title: name for name, title in TITLES.items()}


@pytest.fixture(scope="module", params=[False, True], ids=["plain", "typed"])
def model(request):
    names = pd.DataFrame({"id": list(TITLES), "title": list(TITLES.values())})
    facts = typed(FACTS) if request.param else FACTS
    return kgdgl.CompGCN(**QUICK, paths=0, epochs=1).fit(facts, names=names)


def test_titles_give_the_answers_that_names_do(model, file):
    def answers(drug, binds, gene):
        fact = [(drug, binds, gene)]
        return [
            model.predict(drug, binds, candidates=file(f"{gene}\ngene 2\n")),
            model.predict(queries=file(f"{drug},{binds},?\n?,{binds},{gene}\n")),
            model.score(fact),
            model.similar(drug),
            model.predict(
                drug, binds, k=99, facts=[*fact, ("drug 1", "binds", "gene 1")], include_known=True
            ),
            pd.json_normalize(model.evaluate(fact)),
        ]

    asked = "Aspirin", "Binds to", "Insulin"
    for found, expected in zip(answers(*asked), answers(*map(NAMES.get, asked)), strict=True):
        assert_frame_equal(found, expected)


def test_a_shared_title_is_refused_with_its_names(model):
    fact = [("Twin", "binds", "gene 1")]
    for ask in (lambda fact: model.predict(*fact[0][:2]), model.score, model.with_facts):
        with pytest.raises(kgdgl.InputError, match=r"title of '.*drug 2', '.*drug 3'"):
            ask(fact)


def test_the_known_rows_are_those_that_are_otherwise_left_out(model):
    asked = {"queries": [("?", "treats", "disease 3"), ("drug 5", "binds", "?")], "k": 999}
    marked, new = model.predict(**asked, include_known=True), model.predict(**asked)
    ends = ["head", "tail"]
    assert marked["known"].any() and "known" not in new
    assert sorted(marked[~marked["known"]][ends].to_numpy().tolist()) == sorted(new[ends].to_numpy().tolist())
