import json

import numpy as np
import pandas as pd
import pytest

from kgdgl import InputError
from kgdgl.report.embeddings import export_embeddings

NAMES = pd.DataFrame({"entity": ["007", "=a\tb", "映画"], "entity_title": [None, "x", "y"]})
VECTORS = np.random.default_rng(0).normal(size=(3, 5)).astype(np.float32)


def test_parquet_holds_exact_names_and_vectors(tmp_path):
    export_embeddings(NAMES, VECTORS, tmp_path / "e.parquet")
    read = pd.read_parquet(tmp_path / "e.parquet")
    assert read["entity"].tolist() == NAMES["entity"].tolist()
    np.testing.assert_array_equal(np.stack(read["embedding"]), VECTORS, strict=True)


def test_npz_loads_without_pickle(tmp_path):
    export_embeddings(NAMES, VECTORS, tmp_path / "e.npz")
    with np.load(tmp_path / "e.npz", allow_pickle=False) as read:
        assert read["entity"].tolist() == NAMES["entity"].tolist()
        np.testing.assert_array_equal(read["embedding"], VECTORS, strict=True)


def test_npz_refuses_names_that_padding_would_blow_up(tmp_path):
    names = pd.DataFrame({"entity": ["x" * 300_000, *map(str, range(999))]})
    with pytest.raises(InputError, match="parquet"):
        export_embeddings(names, np.zeros((1000, 2), np.float32), tmp_path / "e.npz")
    assert not list(tmp_path.iterdir())


def test_npy_has_its_names_beside_it(tmp_path):
    vectors, names = export_embeddings(NAMES, VECTORS, tmp_path / "e.npy")
    np.testing.assert_array_equal(np.load(vectors), VECTORS)
    assert [row["entity"] for row in json.loads(names.read_bytes())] == NAMES["entity"].tolist()


@pytest.mark.parametrize("name", ["e.tsv", "projector"])
def test_projector_files_have_one_line_for_each_entity(tmp_path, name):
    vectors, metadata, *_ = export_embeddings(NAMES, VECTORS, tmp_path / name)
    np.testing.assert_array_equal(np.loadtxt(vectors, np.float32, delimiter="\t"), VECTORS)
    lines = metadata.read_text(encoding="utf-8").splitlines()
    assert lines == ["entity\tentity_title", "007\t", "'=a\\tb\tx", "映画\ty"]


def test_a_single_column_of_projector_metadata_has_no_header(tmp_path):
    export_embeddings(NAMES[["entity"]], VECTORS, tmp_path)
    assert (tmp_path / "metadata.tsv").read_text(encoding="utf-8").startswith("007\n")


def test_no_file_is_replaced_unless_asked(tmp_path):
    (tmp_path / "e.names.json").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        export_embeddings(NAMES, VECTORS, tmp_path / "e.npy")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    export_embeddings(NAMES, VECTORS, tmp_path / "e.npy", overwrite=True)
    assert "007" in (tmp_path / "e.names.json").read_text(encoding="utf-8")
