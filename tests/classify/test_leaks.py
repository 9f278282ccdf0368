import numpy as np
import pandas as pd
import pytest

import kgdgl
from kgdgl.classify.nodes.data import NodeData
from kgdgl.classify.options import LabelOptions

RANDOM = np.random.default_rng(0)
PEOPLE, CLASSES = np.arange(120), RANDOM.integers(2, size=120)


def facts(heads, relation, tails):
    return pd.DataFrame({"head": heads, "relation": relation, "tail": tails}).astype(str)


def labels(names=("safe", "toxic"), count=120):
    return pd.DataFrame({"entity": PEOPLE, "label": np.array(names)[CLASSES]})[:count]


def stated(names, relation="is"):
    return facts(PEOPLE, relation, np.array(names)[CLASSES])


FRIENDS = facts(PEOPLE.repeat(3), "knows", RANDOM.integers(120, size=360)).drop_duplicates()


def left_out(extra, given, **options):
    data = NodeData.read(pd.concat([FRIENDS, extra]), given, options=LabelOptions(**options))
    assert len(data.kg.triples) + data.summary["label_facts"] == data.summary["triples"]
    return data.summary["label_facts"]


def test_random_labels_that_the_graph_states_are_not_learnt(caplog, tmp_path):
    graph = pd.concat([FRIENDS, stated(("safe", "toxic"))])
    model = kgdgl.NodeClassifier(epochs=25, dim=8, holdout=0.3).fit(graph, labels())
    assert model.metrics["accuracy"] < 0.75
    assert "120 facts of is state the labels, so they are left out" in caplog.text


@pytest.mark.parametrize(
    ("in_graph", "in_labels"),
    [
        (("http://x.org/terms#Safe", "ex:TOXIC"), ("safe", "toxic")),
        (("safe@en", "toxic@en"), ("safe", "toxic")),
        (("false", "true"), (0.0, 1.0)),
        ((0, 1), (0, 1)),
    ],
)
@pytest.mark.parametrize("ends", [["head", "relation", "tail"], ["tail", "relation", "head"]])
def test_a_class_is_known_in_any_spelling_and_at_either_end(in_graph, in_labels, ends):
    assert left_out(stated(in_graph).set_axis(ends, axis=1), labels(in_labels)) == 120


def test_a_few_corrected_labels_do_not_hide_a_leak_and_other_facts_of_its_relation_stay():
    extra = pd.concat(
        [stated(("safe", "toxic"))[3:], stated(("toxic", "safe"))[:3], facts(PEOPLE, "is", "thing")]
    )
    assert left_out(extra, labels()) == 120


@pytest.mark.parametrize("only_toxic", [False, True])
def test_classes_under_other_names_go_where_unlabelled_entities_lack_them(only_toxic):
    extra = stated(("a", "b"))[:90]
    extra = extra[extra["tail"] == "b"] if only_toxic else extra
    assert left_out(extra, labels(count=90)) == len(extra)


def test_a_perfect_clue_that_unlabelled_entities_have_too_stays(caplog):
    assert left_out(stated(("a", "b")), labels(count=90)) == 0 and not caplog.text


def test_a_perfect_clue_that_may_be_a_leak_is_the_users_to_judge(caplog):
    assert left_out(stated(("a", "b")), labels()) == 0 and "--label-relation" in caplog.text
    assert left_out(stated(("a", "b")), labels(), label_relation="is") == 120
    assert left_out(stated(("safe", "toxic")), labels(), label_relation="none") == 0


def test_a_good_clue_with_the_name_of_a_class_stays():
    guesses = np.array(["safe", "toxic"])[CLASSES ^ (PEOPLE % 6 == 0)]
    assert left_out(facts(PEOPLE, "looks", guesses), labels()) == 0


def test_entities_numbered_like_classes_keep_their_neighbours():
    alike = facts(PEOPLE.repeat(20), "near", PEOPLE.repeat(20) % 2 + np.tile(2 * np.arange(20), 120))
    assert left_out(alike, pd.DataFrame({"entity": PEOPLE, "label": PEOPLE % 2})) == 0


def test_one_table_may_hold_the_labels_and_the_features():
    table = labels((0, 1)).assign(age=PEOPLE + 20)
    assert NodeData.read(FRIENDS, table, features=table).features.shape == (120, 1)
