import numpy as np
import pandas as pd
import pytest
import torch

from kgdgl.data.attributes import with_features
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.nn.feature_input import unit_rows

ROWS = np.arange(200)
COLUMNS = {
    "normal": np.random.default_rng(0).normal(size=200),
    "flag": 1.0 * (ROWS % 2),
    "rare count": ROWS % 4 * (ROWS % 5 == 0),
}
every_column = pytest.mark.parametrize("column", COLUMNS.values(), ids=COLUMNS)


def read(column):
    kg = KnowledgeGraph(Vocabulary.of(ROWS), Vocabulary.of(["r"]), np.zeros((1, 3), np.int32))
    return with_features(kg, pd.DataFrame({"entity": ROWS, "x": column}), ())[1]


def scaled(column):
    """As link prediction and the recommenders see it. The classifiers scale by the same rule."""
    return unit_rows(torch.from_numpy(read(column)))[:, 0].numpy()


@every_column
def test_an_ordinary_column_is_read_as_it_is(column):
    np.testing.assert_array_equal(read(column)[:, 0], column.astype(np.float32))


@every_column
@pytest.mark.parametrize("offset", [1.7e9, -1e12])
def test_an_offset_hides_nothing(column, offset):
    assert np.corrcoef(scaled(column + offset), column)[0, 1] > 0.9999
    assert scaled(column + offset).std() > 0.5


@every_column
@pytest.mark.parametrize("wild", [[999999], [-999], [1e5, -1e30, 999999], [999999] * 30])
def test_wild_cells_hide_nothing(column, wild):
    found = scaled(np.concatenate([wild, column[len(wild) :]]))[len(wild) :]
    assert np.corrcoef(found, column[len(wild) :])[0, 1] > 0.9999
    assert found.std() > 0.25


def test_outliers_keep_their_order_and_stay_apart_from_the_rest():
    found = scaled(np.concatenate([[1e9, 1e6, 1e3], COLUMNS["normal"][3:]]))
    assert (np.diff([found[3:].max(), *found[2::-1]]) > 0.2).all()
