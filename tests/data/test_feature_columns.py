import numpy as np
import pandas as pd
import pytest
import torch

from kgdgl.store.tensors import map_tensors
from tests.contract.every_model import fitted, write_data

FEATURES = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))


@pytest.mark.parametrize("name", ["CompGCN", "KGCN", "NodeClassifier"])
def test_a_refresh_matches_feature_columns_by_name(name, tmp_path):
    def run(out, columns, **start):
        features = (
            FEATURES[list(columns.values())].set_axis(list(columns), axis=1).reset_index(names="entity")
        )
        fitted(name, data, {"epochs": 1}, features=features, **start).save(tmp_path / out)
        return map_tensors(next((tmp_path / out).glob("model-tensors*")))["features"]

    data = write_data(tmp_path)
    first = run("first", {"a": "a", "b": "b", "c": "c"})
    fitted(name, data, {"epochs": 1}, init_from=tmp_path / "first").save(tmp_path / "second")
    third = run("third", {"c": "c", "a": "a", "renamed": "b"}, init_from=tmp_path / "second")
    torch.testing.assert_close(third, first, equal_nan=True)
