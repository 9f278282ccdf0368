import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from kgdgl import InputError, KnowledgeGraph
from kgdgl.data.lookups import read_names
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.vocabulary import Vocabulary


@pytest.fixture
def typed():
    rows = [("1", "drug", "treats", "1", "disease"), ("2", "drug", "treats", "flu", "disease")]
    frame = pd.DataFrame(rows, columns=["head", "head_type", "relation", "tail", "tail_type"])
    return KnowledgeGraph.from_frame(frame).entities


def test_searching_and_hashing_find_the_same_ids():
    names = [f"{'é' * (i % 3)}n{i}" for i in np.random.default_rng(0).permutation(3000)]
    vocabulary = Vocabulary.of(names)
    assert vocabulary.ids([*names, "", "zz"]).tolist() == [*range(3000), -1, -1]
    assert [vocabulary.ids([name])[0] for name in [*names[::97], "", "\uffff"]] == [
        *range(0, 3000, 97),
        -1,
        -1,
    ]


def test_a_name_is_found_however_it_is_typed():
    vocabulary = Vocabulary.of(["7", "007", "Zoë"])
    assert [vocabulary.id(name) for name in (7, np.int64(7), "007", " Zoe\u0308 ")] == [0, 0, 1, 2]


def test_an_unknown_name_suggests_the_nearest_name_or_title():
    vocabulary = Vocabulary.of(["aspirin", "Q2"]).titled(pa.array([None, "Earth"]))
    with pytest.raises(InputError, match=r"Unknown drug 'Asprin'. Did you mean 'aspirin'"):
        vocabulary.require(["Q2", "Asprin"], "drug")
    with pytest.raises(InputError, match="Did you mean 'Earth'"):
        vocabulary.id("earth")


def test_a_title_stands_for_its_name_where_it_is_unique():
    titles = pa.array(["Zoe\u0308 ", "Twin", "Twin", "a", None, "Twin"])
    names = Vocabulary(pa.array(list("abcdef")), ("film", "song"), np.array([0, 0, 0, 0, 1, 1])).titled(
        titles
    )
    asked = ["Zoë", "Twin", "song::Twin", "film::Twin", "a", "", "song::Zoë", "nothing"]
    assert names.meant(asked).tolist() == [0, -1, 5, -1, 0, -1, -1, -1]
    assert names.meant(["Twin", "Zoë"], "song").tolist() == [5, -1] and names.ids(["Zoë"]).tolist() == [-1]
    assert [names.id("Zoë"), names.id("Twin", type="song"), names.id(("song", "Twin"))] == [0, 5, 5]
    with pytest.raises(InputError, match="title of 'film::b', 'film::c', 'song::f'"):
        names.id("Twin")


def test_in_a_table_of_numbered_names_a_new_number_is_not_taken_for_a_title():
    titles = pa.array(["1984", "Heat"])
    films, named = Vocabulary.of(["1", "2"]).titled(titles), Vocabulary.of(["a", "b"]).titled(titles)
    assert films.meant(["1984", "Heat"]).tolist() == [-1, 1] and named.meant(["1984"]).tolist() == [0]
    assert films.id("1984") == 0


def test_a_title_above_numbered_names_is_no_header(file):
    films = Vocabulary.of(["1", "2", "3"]).titled(pa.array(["Heat", "Up", None]))
    assert read_names(file("Heat\n2\n3\n"), films, "item", ReadingOptions()).ids[:, 0].tolist() == [0, 1, 2]


def test_a_name_that_two_types_share_needs_its_type(typed):
    assert [typed.id(("drug", "1")), typed.id("drug::1"), typed.id("1", type="drug"), typed.id("flu")] == [
        2,
        2,
        2,
        1,
    ]
    assert typed.ids(["1", "1", "2", "2", "1"], ["disease", "drug", None, "disease", "gene"]).tolist() == [
        0,
        2,
        3,
        -1,
        -1,
    ]
    assert typed.ids([("drug", "1"), "disease::1"]).tolist() == [2, 0]
    for ask in (lambda: typed.id("1"), lambda: typed.ids(["2", "1"])):
        with pytest.raises(InputError, match="Write 'disease::1'"):
            ask()


def test_a_table_keeps_names_types_and_titles(typed):
    titled = typed.titled(pa.array(["Cold", None, None, None]))
    loaded = Vocabulary.from_table(titled.to_table())
    assert loaded.frame().equals(titled.frame())
    assert loaded.positions_of(typed).tolist() == [0, 1, 2, 3]
    assert loaded.of_type("drug").tolist() == [2, 3]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("sorted_id", [0, 1, 2, 4]),
        ("sorted_id", [0, None, 2, 3]),
        ("type", [0, 0, 1, 2]),
        ("name", [1, 2, 3, 4]),
    ],
)
def test_a_damaged_table_is_refused(typed, name, cells):
    table = typed.to_table()
    with pytest.raises(InputError, match="damaged"):
        Vocabulary.from_table(table.set_column(table.column_names.index(name), name, [cells]))


def test_reading_loads_neither_torch_nor_dgl(file):
    code = (
        "import sys, kgdgl.classify.nodes.data;"
        "import kgdgl.classify.graphs.data, kgdgl.recommend.data.dataset, kgdgl.links.data as links;"
        "links.LinkData.read(sys.argv[1]); assert not {'torch', 'dgl', 'scipy'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, file("a,r,b\n")], check=True)


def test_a_whole_number_is_the_same_name_as_a_float_or_a_tensor():
    import torch

    vocabulary = Vocabulary.of(["7", "7.5", "9007199254740992"])
    names = [7.0, np.float64(7), torch.tensor(7), 7.5, "7.0", float(9007199254740993)]
    assert vocabulary.ids(names).tolist() == [0, 0, 0, 1, 0, -1]


def test_a_name_of_the_wrong_type_is_shown_its_own(typed):
    with pytest.raises(InputError, match=r"Unknown entity 'drug::flu'. Did you mean 'disease::flu'\?"):
        typed.id(("drug", "flu"))


@pytest.fixture
def many_typed():
    names = [f"n{i}" for i in range(4000)]
    return Vocabulary(pa.array([*names, "n7", "x"]), ("drug", "gene"), np.repeat([0, 1], [4000, 2]))


def test_a_few_typed_names_are_found_as_many_are(many_typed):
    names, types = (
        ["n7", "n7", "n8", "n8", "x", "gene::n7", "x"],
        ["drug", "gene", None, "gene", None, None, "?"],
    )
    expected = [7, 4000, 8, -1, 4001, 4000, -1]
    assert many_typed.ids(names, types).tolist() == expected
    assert many_typed.ids(names * 10, types * 10).tolist() == expected * 10
    for count in 1, 100:
        with pytest.raises(InputError, match=r"row 1: .*Write 'drug::n7'"):
            many_typed.ids(["x", "n7"] * count, None, lambda row: f"row {row}")


def test_threads_and_titled_copies_share_one_index_and_scan_nothing(many_typed, monkeypatch):
    sorts, sort = [], pc.sort_indices
    monkeypatch.setattr(pc, "sort_indices", lambda names: (sorts.append(1), time.sleep(0.02), sort(names))[2])
    monkeypatch.delattr(pc, "index_in")
    with ThreadPoolExecutor(4) as pool:
        assert [ids.tolist() for ids in pool.map(many_typed.ids, [["n9", "x"]] * 4)] == [[9, 4001]] * 4
    assert many_typed.titled(many_typed.names).id("x") == 4001
    assert len(sorts) == 1
