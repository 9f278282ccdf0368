import pytest
import torch

from kgdgl.nn.feature_input import FeatureInput, unit_rows


def columns():
    """A year, a price, a rare flag, a rare count and a constant."""
    features = torch.randn(400, 5) * torch.tensor([10, 0.01, 0, 0, 0]) + torch.tensor([1990, 0, 0, 0, 7])
    features[0, 2], features[1, 3] = 1, 300
    return features


def test_a_rare_value_is_no_louder_than_the_spread_of_other_columns():
    rows = unit_rows(columns())
    spread = rows[:, 0].std(correction=0).item()
    assert [rows[:, 1].std(correction=0), rows[0, 2], rows[1, 3]] == pytest.approx([spread] * 3, rel=1e-3)
    assert rows[:, 2:].count_nonzero() == 2
    assert rows.square().sum(1).mean() == pytest.approx(1)


def test_rows_that_are_not_given_are_zeros_and_change_no_other():
    features = columns()
    rows = unit_rows(torch.cat([features, torch.full((900, 5), torch.nan)]))
    torch.testing.assert_close(rows, torch.cat([unit_rows(features), torch.zeros(900, 5)]))


def test_the_layer_scales_new_rows_as_it_did_the_first():
    features, layer = columns(), FeatureInput(5, 5)
    layer.linear = torch.nn.Identity()
    layer.calibrate(features)
    torch.testing.assert_close(
        layer(features[:3]) / layer(features)[0, 2], unit_rows(features)[:3] / unit_rows(features)[0, 2]
    )
