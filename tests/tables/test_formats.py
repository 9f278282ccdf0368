"""Where a file library's types or errors are not the ones that a user means."""

import uuid

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from kgdgl import InputError, Interactions, KnowledgeGraph
from kgdgl.data.attributes import read_features, with_features
from kgdgl.data.vocabulary import Vocabulary


@pytest.mark.parametrize("stored", [False, True])
def test_uuids_are_named_as_they_print(tmp_path, stored):
    ids = [uuid.UUID(int=7), uuid.UUID(int=2**127)]
    source = pd.DataFrame({"user": ids, "item": "a"})
    if stored:
        users = pa.array([id.bytes for id in ids], pa.uuid())
        pq.write_table(pa.table({"user": users, "item": ["a", "a"]}), source := tmp_path / "a.parquet")
    assert Interactions.read(source).users.names.to_pylist() == list(map(str, ids))


def test_categories_of_mixed_types_are_names_and_a_missing_one_is_not():
    frame = pd.DataFrame({"item": pd.Categorical([1, "a", None]), "user": "x"})
    assert Interactions.read(frame[:2]).items.names.to_pylist() == ["1", "a"]
    with pytest.raises(InputError, match="row 3, column item: the cell is empty"):
        Interactions.read(frame)


@pytest.mark.filterwarnings("error::DeprecationWarning:kgdgl")
def test_a_spreadsheet_is_read_without_a_warning(tmp_path):
    pd.DataFrame({"user": ["a"], "item": "x"}).to_excel(tmp_path / "a.xlsx", index=False)
    assert len(Interactions.read(tmp_path / "a.xlsx").users) == 1


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.nt", "<x:a> <x:r> <x:b> .\n<x:a> ?", r"a\.nt, line 2: "),
        ("a.rdf", "<a><b></a>", r"a\.rdf: "),
        ("a.nt", f'<x:a> <x:r> "{"x" * 2**24}" .', "too long a term"),
    ],
    ids=["line", "no line", "long"],
)
def test_bad_rdf_is_refused_with_its_line_if_it_has_one(file, name, text, message):
    with pytest.raises(InputError, match=message):
        KnowledgeGraph.read(file(text, name))


@pytest.mark.parametrize("stored", [False, True])
@pytest.mark.parametrize(
    "index",
    [
        pd.Index(["b", "a"]),
        pd.Index(["b", "a"], name="gene"),
        pd.CategoricalIndex(["b", "a"]),
        pd.Index([70, 3]),
        pd.RangeIndex(2, name="entity"),
    ],
    ids=["text", "named", "categories", "numbers", "range"],
)
@pytest.mark.parametrize("columns", [["x", "y"], [0, 1]])
def test_the_index_of_a_frame_of_features_holds_their_names(tmp_path, stored, index, columns):
    source = pd.DataFrame([[0.5, 1], [2.5, 3]], index, columns)
    if stored:
        source.to_parquet(source := tmp_path / "a.parquet")
    kg = KnowledgeGraph(Vocabulary.of(index[::-1]), Vocabulary.of("r"), np.zeros((1, 3), np.int32))
    assert with_features(kg, source, ())[1].tolist() == [[2.5, 3], [0.5, 1]]


def test_arrays_of_different_lengths_are_refused_with_their_file(tmp_path):
    np.savez(tmp_path / "a.npz", names=["a", "b"], vectors=np.eye(3))
    with pytest.raises(InputError, match=r"a\.npz is no table.*same length"):
        read_features(tmp_path / "a.npz", Vocabulary.of("ab"), ())
