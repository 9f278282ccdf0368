import pandas as pd
import pytest
import torch

from bench.steps import operators_of
from kgdgl.recommend.model.item_scorer import ItemScorer
from tests.recommend.shop import fit, likes


@pytest.mark.parametrize("repeats", [False, True])
@torch.no_grad()
def test_tiles_give_the_whole_and_none_would_wait_for_a_gpu(repeats):
    log = pd.concat([likes()] * 2).sample(frac=1, random_state=0).assign(timestamp=range(10**9, 10**9 + 840))
    with torch.enable_grad():
        trained = fit(options={"epochs": 1, "repeats": repeats}, interactions=log)._trained()
    scorer = ItemScorer.of(trained.module, trained.fields, trained.record, trained.record.histories)
    users = torch.arange(5, 45)
    of_tile, pairs = scorer.by_tile(users), torch.cartesian_prod(users, scorer.items)
    found = torch.cat([of_tile(slice(0, 32)), of_tile(slice(32, 64))])
    torch.testing.assert_close(found.flatten(), scorer.paired(*pairs.T), atol=1e-4, rtol=1e-4)
    waits = {"aten._local_scalar_dense", "aten.nonzero", "aten.repeat_interleave"}
    assert waits & {*operators_of(lambda: scorer(users))}
    assert not waits & {*operators_of(lambda: of_tile(slice(32, 64)))}
