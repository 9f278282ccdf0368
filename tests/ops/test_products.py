from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.ops import products
from kgdgl.ops.activation import activated
from kgdgl.ops.lengths import with_squares
from kgdgl.ops.tall_products import tall_product
from kgdgl.ops.transposition import transposed

LAYOUTS = {
    "rows": lambda rows, columns: torch.randn(rows, columns),
    "columns": lambda rows, columns: torch.randn(columns, rows).T,
    "gaps": lambda rows, columns: torch.randn(rows, 2 * columns)[:, ::2],
    "broadcast": lambda rows, columns: torch.randn(columns).expand(rows, -1),
}


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="this torch has no oneDNN")
@pytest.mark.parametrize(
    "sides", [(301, 257, 131), (301, 131, 257), (2100, 130, 17), (1, 130, 2100), (2100, 130, 1)]
)
@pytest.mark.parametrize("right_layout", LAYOUTS)
@pytest.mark.parametrize("left_layout", LAYOUTS)
def test_a_product_by_onednn_is_torchs_in_any_layout(monkeypatch, sides, left_layout, right_layout):
    monkeypatch.setattr(products, "_onednn_is_quicker", lambda: True)
    inputs = (
        LAYOUTS[left_layout](*sides[:2]).requires_grad_(),
        LAYOUTS[right_layout](*sides[1:]).requires_grad_(),
    )
    found, expected = products.product(*inputs), inputs[0] @ inputs[1]
    assert "Product" in type(found.grad_fn).__name__ and found.is_contiguous()
    pull = torch.randn_like(found)
    both = ([out, *torch.autograd.grad(out, inputs, pull)] for out in (found, expected))
    torch.testing.assert_close(*both, atol=2e-3, rtol=1e-4)
    with torch.no_grad():
        torch.testing.assert_close(products.product(*inputs), expected, atol=2e-3, rtol=1e-4)


@pytest.fixture
def shapes(monkeypatch):
    """The shapes that oneDNN is given."""
    seen = set()

    def noted(left, right):
        seen.add((left.shape, right.shape))
        return left @ right

    monkeypatch.setattr(products, "_suits_onednn", lambda *_: True)
    monkeypatch.setattr(products, "_by_onednn", noted)
    return seen


def test_batches_of_any_size_give_onednn_few_shapes(shapes):
    weight = torch.ones(2, 3, requires_grad=True)
    for rows in range(1024, 2048, 3):
        products.product(torch.ones(rows, 2, requires_grad=True), weight).sum().backward()
    assert len(shapes) == 17 + 2 * 16


def test_any_number_of_queries_gives_onednn_few_shapes(shapes):
    for queries in range(256, 512):
        products.product(torch.ones(1024, 2), torch.ones(queries, 2).T)
    assert len(shapes) == 17


@pytest.mark.parametrize(
    "operators", [{}, {"_linear_pointwise": torch.ops.aten.relu}], ids=["gone", "changed"]
)
def test_a_product_does_without_torchs_private_operator(monkeypatch, operators):
    monkeypatch.setattr(products, "_onednn_is_quicker", lambda: True)
    monkeypatch.setattr(products, "_onednn_works", products._onednn_works.__wrapped__)
    monkeypatch.setattr(torch.ops, "mkldnn", SimpleNamespace(**operators))
    matrix = torch.randn(256, 256)
    assert torch.equal(products.product(matrix, matrix), matrix @ matrix)


@pytest.mark.parametrize(
    "sides", [(0, 3, 2), (1, 1, 1), (7, 5, 16), (101, 13, 47), (13, 70, 131), (1100, 7, 30), (4500, 2, 3)]
)
def test_a_tall_product_is_torchs(device, sides):
    inputs = [LAYOUTS["columns"](*shape).to(device).requires_grad_() for shape in (sides[:2], sides[1:])]
    found, expected = tall_product(*inputs), inputs[0] @ inputs[1]
    pull = torch.randn_like(found)
    both = ([out, *torch.autograd.grad(out, inputs, pull)] for out in (found, expected))
    torch.testing.assert_close(*both, atol=1e-3, rtol=1e-4)


@pytest.mark.parametrize(
    ("on_amd", "rows", "ours"), [(True, 1024, True), (True, 1023, False), (False, 1024, False)]
)
def test_a_layer_takes_the_tall_product_only_where_it_is_quicker(monkeypatch, on_amd, rows, ours):
    monkeypatch.setattr(products, "_on_amd", lambda: on_amd)
    monkeypatch.setattr(products, "_onednn_is_quicker", lambda: False)
    monkeypatch.setattr(products, "backend", lambda: "avx2")
    monkeypatch.setattr(products, "tall_product", lambda *_: None)
    assert (products.layer_product(torch.ones(rows, 96), torch.ones(96, 64)) is None) == ours


@given(st.integers(0, 150), st.integers(0, 70))
def test_transposing(device, rows, columns):
    matrix = torch.randn(rows, columns, device=device)
    assert transposed(matrix).is_contiguous() and torch.equal(transposed(matrix), matrix.T)


def test_tanh_is_exact_to_a_few_places_at_every_scale(device):
    special = torch.tensor([0, torch.inf, torch.nan])
    values = torch.cat([torch.logspace(-20, 20, 301), torch.linspace(0, 10, 1001), special]).to(device)
    values = torch.cat([values, -values])
    found = activated(values, torch.tanh)
    torch.testing.assert_close(found, values.tanh(), atol=0, rtol=6e-7, equal_nan=True)
    assert found.nan_to_num().abs().max() <= 1


def test_squared_lengths_have_the_right_gradient():
    vectors = torch.randn(4, 3, dtype=torch.float64, requires_grad=True)
    torch.testing.assert_close(with_squares(vectors), (vectors, vectors.square().sum(1)))
    assert torch.autograd.gradcheck(with_squares, vectors)


def test_opcheck(device):
    for op in torch.ops.kgdgl.transposed, torch.ops.kgdgl.tanh:
        torch.library.opcheck(op.default, (torch.randn(3, 5, device=device, requires_grad=True),))
