import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.ops.backends import kernel_for
from kgdgl.ops.triple_terms import complex_product, triple_terms


@given(dim=st.sampled_from([1, 2, 7, 32, 45, 150]), size=st.integers(0, 9), is_complex=st.booleans())
def test_terms_and_gradients_match_the_reference(device, dim, size, is_complex):
    tables = [torch.randn(dim, 3).T.requires_grad_(), torch.randn(4, dim, requires_grad=True)]
    triples = torch.stack([torch.randint(limit, (size,)) for limit in (3, 2, 3)], dim=1)
    half = dim // 2 if is_complex else 0
    found = triple_terms(*(table.to(device) for table in tables), triples.to(device), half)
    found = [part.cpu() for part in found]
    expected = [part.float() for part in triple_terms(*(table.double() for table in tables), triples, half)]
    grads = [torch.randn_like(part) for part in expected]
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    ours, theirs = (torch.autograd.grad(parts, tables, grads) for parts in (found, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=1e-4)


def test_the_product_is_that_of_complex_numbers():
    a, b = torch.randn(2, 3, dtype=torch.complex64)
    flat = [torch.cat([z.real, z.imag]) for z in (a, b, a * b, a.conj() * b)]
    torch.testing.assert_close(complex_product(*flat[:2], 3), flat[2])
    torch.testing.assert_close(complex_product(*flat[:2], 3, conjugate=True), flat[3])


def test_opcheck(device):
    tables = [torch.randn(4, 5, device=device, requires_grad=True) for _ in range(2)]
    if kernel_for("triple_terms", tables[0]) is None:
        pytest.skip("the reference is plain torch")
    triples = torch.tensor([[0, 1, 3]], dtype=torch.int32, device=device)
    torch.library.opcheck(torch.ops.kgdgl.triple_terms.default, (*tables, triples, 2))
