import numpy as np
import pandas as pd
import pytest

from kgdgl import InputError
from kgdgl.links import data as link_data
from kgdgl.links.data import LinkData, read_test_triples
from kgdgl.links.options import TripleOptions


@pytest.fixture
def frame():
    ends = np.random.default_rng(0).integers(0, 300, (2, 1000))
    relations = np.where(np.arange(1000) < 50, "treats", "binds")
    return pd.DataFrame({"head": ends[0], "relation": relations, "tail": ends[1]}).astype(str)


def read(source, *given, **options):
    return LinkData.read(source, *given, options=TripleOptions(**options))


def pairs(rows):
    return {frozenset(pair) for pair in rows[:, ::2].tolist()}


def mirrored(frame, prefix=""):
    mirrors = frame.rename(columns={"head": "tail", "tail": "head"})
    return pd.concat([frame, mirrors.assign(relation=prefix + frame.relation)])


def test_the_parts_have_the_share_asked_for_and_lose_nothing(frame, facts):
    data = read(frame, holdout=0.2)
    parts = [facts(data.kg, rows) for rows in (data.train, data.valid.rows, data.test.rows)]
    assert set.union(*parts) == set(frame.itertuples(index=False, name=None)) == facts(data.kg, data.known)
    assert sum(map(len, parts)) == data.summary["triples"]
    assert len(pairs(data.valid.rows)) == len(pairs(data.test.rows)) == round(0.2 * len(pairs(data.known)))


def test_every_entity_and_relation_keeps_a_training_fact(frame):
    frame.loc[:9, "relation"] = list("abcdefghij")
    data = read(frame, holdout=0.45)
    assert len(np.unique(data.train[:, ::2])) == len(data.entities)
    assert len(np.unique(data.train[:, 1])) == len(data.relations)


@pytest.mark.parametrize("prefix", ["", "inverse_"])
def test_a_graph_stored_both_ways_holds_out_the_same_pairs(frame, prefix):
    once, twice = read(frame), read(mirrored(frame, prefix))
    assert pairs(once.test.rows) == pairs(twice.test.rows)
    assert not pairs(twice.train) & (pairs(twice.test.rows) | pairs(twice.valid.rows))


def test_the_split_follows_its_seed_and_not_the_order_of_rows(frame):
    assert read(frame).fingerprint == read(frame[::-1]).fingerprint != read(frame, split_seed=1).fingerprint


def test_the_default_holdout_is_bounded(frame, monkeypatch):
    monkeypatch.setattr(link_data, "MAX_HELD_OUT", 7)
    assert len(pairs(read(frame).test.rows)) == 7


def test_a_target_relation_is_held_out_alone_and_takes_its_mirrors_along(frame):
    data = read(mirrored(frame, "inverse_"), target_relation="treats", holdout=0.2)
    held = np.concatenate([data.valid.rows, data.test.rows])
    assert data.relations.names_of(held[:, 1]).tolist() == ["treats"] * 20
    assert not pairs(held) & pairs(data.train)
    assert len(data.known) == data.summary["triples"]
    with pytest.raises(InputError, match="Did you mean 'treats'"):
        read(frame, target_relation="treat")


def test_only_the_missing_parts_are_carved(frame):
    train, other = frame[:900], frame[900:]
    sizes = [
        (len(d.valid) > 0, len(d.test) > 0, len(d.train) == d.summary["triples"])
        for d in (read(train, holdout=0), read(train, other), read(train, None, other))
    ]
    assert sizes == [(False, False, True), (True, False, True), (True, True, False)]


def test_test_data_changes_nothing_that_training_sees(frame):
    strangers = pd.DataFrame([("new", "binds", "1"), ("1", "other", "2")], columns=frame.columns)
    first, second = (
        read(frame[:900], None, test) for test in (frame[900:], pd.concat([frame[:200], strangers]))
    )
    assert first.entities.names == second.entities.names
    assert np.array_equal(first.train, second.train)
    assert np.array_equal(first.valid.rows, second.valid.rows)


def test_a_folder_gives_its_parts_and_what_they_share_is_counted(file, facts):
    folder = file("a,r,b\nb,r,c\nc,q,d\n", "kg/train.txt").parent
    file("a,q,d\n", "kg/dev.txt")
    file("a,r,b\nc,r,b\nc,r,b\nx1,r,a\nx2,r,a\na,new,c\n", "kg/test.txt")
    data = read(folder)
    assert facts(data.kg, data.test.rows) == {("c", "r", "b")}
    assert (len(data.valid), len(data.test), len(data.known)) == (1, 4, 5)
    counts = ("test_also_in_train", "test_mirrored_in_train", "names_only_in_test", "test_with_unknown_names")
    assert [data.summary[name] for name in counts] == [1, 1, 3, 3]
    again = read_test_triples(folder, data.entities, data.relations, data.train, TripleOptions())
    assert np.array_equal(again.rows, data.test.rows)


def test_a_graph_too_small_to_split_trains_whole(file):
    data = read(file("a,r,b\na,r,c\na,r,d\n"), holdout=0.3)
    assert (len(data.train), len(data.valid), len(data.test)) == (3, 0, 0)


@pytest.mark.parametrize("names", ["Q1\tOne\nP1\tknows\n", "id,label,note\nQ1,One,x\nP1,knows,y\nQ1,Uno,z\n"])
def test_titles_go_to_entities_and_relations(file, names):
    data = LinkData.read(file("Q1,P1,Q2\n"), names=file(names, "names.txt"))
    assert data.entities.titles.to_pylist() == ["One", None]
    assert data.relations.titles.to_pylist() == ["knows"]


@pytest.mark.parametrize("form", ["columns", "headed", "spaces", "json", "lists", "indexed", "dict", "npz"])
def test_features_are_matched_by_name(file, tmp_path, form):
    names, vectors = ["c", "a", "other"], [[1.0, 2.5], [-3.0, 0.0], [9.0, 9.0]]
    np.savez(tmp_path / "f.npz", names=names, vectors=vectors)
    source = {
        "columns": "c,1,2.5\na,-3,0\nother,9,9\n",
        "headed": "drug,title,x,y\nc,C,1,2.5\na,A,-3,0\n",
        "spaces": "c\t1 2.5\na\t-3 0\n",
        "json": 'id,vector\nc,"[1, 2.5]"\na,"[-3, 0]"\n',
        "lists": pd.DataFrame({"entity": names, "embedding": vectors}),
        "indexed": pd.DataFrame(vectors, index=names),
        "dict": dict(zip(names, vectors, strict=True)),
        "npz": tmp_path / "f.npz",
    }[form]
    data = LinkData.read(
        file("a,r,b\nb,r,c\n"), features=file(source, "f.txt") if isinstance(source, str) else source
    )
    np.testing.assert_array_equal(data.features, [[-3, 0], [np.nan, np.nan], [1, 2.5]])


def test_a_fingerprint_of_bits_is_a_vector(file):
    data = LinkData.read(file("a,r,b\n"), features=file(f"a,{'01' * 8}\nb,{'1' * 16}\n", "f.txt"))
    assert data.features.tolist() == [[0, 1] * 8, [1] * 16]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ("a,1,2\nb,1,nan\n", "line 2, column 3: 'nan' is not a number"),
        ("a,1\nb,1e99\n", "line 2.*too large"),
        ("a\t1 2\nb\t1\n", "line 2.*lists 2 values"),
        ("a,1\na,2\n", "line 2.*second, different vector"),
        ("p1,1\np2,2\n", "but the data has names such as"),
    ],
)
def test_bad_features_are_refused(file, features, message):
    with pytest.raises(InputError, match=message):
        LinkData.read(file("a,r,b\n"), features=file(features, "f.txt"))


def test_held_out_facts_stay_held_out_as_the_graph_grows():
    ends = np.random.default_rng(0).integers(300, size=(2, 5000))
    frame = pd.DataFrame({"head": ends[0], "relation": "r", "tail": ends[1]})

    def held_out(frame):
        data = LinkData.read(frame)
        return set(
            map(tuple, data.entities.names_of(np.concatenate([data.valid.rows, data.test.rows])[:, ::2]))
        )

    yesterday = held_out(frame[(ends >= 10).all(0)])
    assert len(yesterday & held_out(frame)) > 0.95 * len(yesterday)
