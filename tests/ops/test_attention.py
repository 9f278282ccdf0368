"""The operators under the recommenders' layers, against their references in float64."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.ops import attention, backends
from kgdgl.ops.levels import Level, degree_factors
from kgdgl.ops.shared_attention import shared_attention

SIZES = st.sampled_from([1, 3, 16, 37, 83, 200])


def assert_matches(function, reference, arguments, device):
    """Values and gradients on `device` equal those that autograd finds for the reference."""

    def run(call, place, dtype):
        inputs = [
            value.to(place, dtype).clone().requires_grad_() if value.is_floating_point() else value.to(place)
            for value in arguments
        ]
        out = call(*inputs)
        pull = torch.linspace(-1, 2, out.numel()).view_as(out).to(out)
        grads = torch.autograd.grad(out, [value for value in inputs if value.requires_grad], pull)
        return [value.cpu().double() for value in (out, *grads)]

    expected = run(reference, "cpu", torch.float64)
    torch.testing.assert_close(run(function, device, torch.float32), expected, rtol=1e-4, atol=1e-4)


def field(*shape, dtype=torch.int32):
    """Nodes below 5 and relations below 3, with repeats, padding and one row of padding alone."""
    nodes = torch.randint(-1, 5, shape, dtype=dtype)
    nodes.view(-1, shape[-1])[:1] = -1
    return nodes, torch.randint(3, shape, dtype=dtype).masked_fill(nodes < 0, -1)


def counts():
    pairs = torch.tensor([[0, 2], [2, 1], [1, 700], [0, 1], [1, 1], [2, 3]], dtype=torch.int32)
    return torch.tensor([0, 2, 2, 3, 6, 6]), pairs


@given(
    dim=SIZES,
    k=st.sampled_from([1, 4, 19, 40]),
    users=st.integers(0, 3),
    softmax=st.booleans(),
    extras=st.integers(0, 3),
    dtype=st.sampled_from([torch.int32, torch.int64]),
)
def test_attention_matches_its_reference(device, dim, k, users, softmax, extras, dtype):
    arguments = [torch.randn(dim, 5).T, *field(users, 2, k, dtype=dtype), torch.randn(users, 3)]
    assert_matches(
        lambda *inputs: attention.attention_aggregate(*inputs, softmax=softmax),
        lambda *inputs: attention.reference(*inputs, softmax=softmax)[0],
        arguments
        + [torch.rand(users, 2, k) + 0.1, field(users, 2, dtype=dtype)[0], torch.randn(users, 2)][:extras],
        device,
    )


def test_softmax_survives_huge_scores(device):
    nodes = torch.tensor([[[0, 1, -1]]], device=device)
    scores = torch.tensor([[1e4, -1e4]], device=device)
    out = attention.attention_aggregate(torch.eye(2, device=device), nodes, nodes, scores)
    assert out.tolist() == [[[1, 0]]]


@given(users=SIZES, k=st.sampled_from([1, 4, 19]), rows=st.integers(0, 4), by_degree=st.booleans())
def test_shared_attention_matches_its_reference(device, users, k, rows, by_degree):
    own, (nodes, relations) = torch.randint(-1, 5, (rows,), dtype=torch.int32), field(rows, k)
    level = [own, nodes, relations] + [own, nodes, *counts()] * by_degree

    def joined(values, weights, *parts):
        return shared_attention(values, weights, *Level(*parts))

    assert_matches(joined, joined, [torch.randn(users, 5).T, torch.rand(3, users) + 0.1, *level], device)


def test_degrees_count_each_edge_and_the_loop(device):
    weights, parents = torch.tensor([[1.0, 10.0, 100.0]]), torch.tensor([[0, 1, 3, -1]], dtype=torch.int32)
    children = torch.tensor([[[3, -1], [-1, -1], [0, 1], [-1, -1]]], dtype=torch.int32)
    own, factors = degree_factors(*(part.to(device) for part in (weights, parents, children, *counts())))
    assert (1 / own).flatten().tolist() == pytest.approx([103, 1, 312, 1])
    assert factors[0, 0, 0].item() == pytest.approx(3 / (103 * 312) ** 0.5)
    assert factors[0, 2].tolist() == pytest.approx([2.5 / (103 * 312) ** 0.5, 2.5 / 312**0.5])


def test_gradients_do_not_depend_on_the_thread_count():
    inputs = torch.randn(300, 64, requires_grad=True), torch.randn(64, 3, requires_grad=True)
    nodes, relations = torch.randint(300, (64, 40, 8)), torch.randint(3, (64, 40, 8))
    before, found = torch.get_num_threads(), []
    for threads in (1, 4):
        torch.set_num_threads(threads)
        out = attention.attention_aggregate(inputs[0], nodes, relations, inputs[1])
        found.append(torch.autograd.grad(out, inputs, out))
    torch.set_num_threads(before)
    torch.testing.assert_close(*found, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["attention_aggregate", "shared_attention", "degree_factors"])
def test_opcheck(device, name):
    if name != "attention_aggregate" and backends.backend(device) == "reference":
        pytest.skip("the reference is not an operator")
    (nodes, relations), own = field(2, 2, 3), field(2, 2)[0]
    scores, factors = torch.rand(2, 3), torch.rand(2, 2, 3)
    tensors, rest = {
        "attention_aggregate": ([torch.randn(5, 4), nodes, relations, scores, factors, own], [None, True]),
        "shared_attention": (
            [torch.randn(5, 4), torch.rand(3, 4), own[1], nodes[1], relations[1]],
            [None] * 4,
        ),
        "degree_factors": ([scores, own, nodes, *counts()], []),
    }[name]
    tensors = [tensor.to(device).requires_grad_(tensor.is_floating_point()) for tensor in tensors]
    torch.library.opcheck(getattr(torch.ops.kgdgl, name).default, (*tensors, *rest))
