"""The three operators under the recommenders' layers, against their references in float64."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.ops import attention, degrees, shared_attention

SIZES = st.sampled_from([1, 3, 16, 37, 83])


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
    weighted=st.booleans(),
    dtype=st.sampled_from([torch.int32, torch.int64]),
)
def test_attention_matches_its_reference(device, dim, k, users, softmax, weighted, dtype):
    arguments = [torch.randn(dim, 5).T, *field(users, 2, k, dtype=dtype), torch.randn(users, 3)]
    assert_matches(
        lambda *inputs: attention.attention_aggregate(*inputs, softmax=softmax),
        lambda *inputs: attention.reference(*(*inputs, None)[:5], softmax)[0],
        arguments + [torch.rand(users, 2, k) + 0.1] * weighted,
        device,
    )


def test_softmax_survives_huge_scores(device):
    nodes = torch.tensor([[[0, 1, -1]]], device=device)
    scores = torch.tensor([[1e4, -1e4]], device=device)
    out = attention.attention_aggregate(torch.eye(2, device=device), nodes, nodes, scores)
    assert out.tolist() == [[[1, 0]]]


@given(users=SIZES, k=st.sampled_from([1, 4, 19]), rows=st.integers(0, 4), softmax=st.booleans())
def test_shared_attention_matches_its_reference(device, users, k, rows, softmax):
    assert_matches(
        lambda *inputs: shared_attention.shared_attention(*inputs, softmax=softmax),
        lambda *inputs: shared_attention.reference(*inputs, softmax),
        [torch.randn(users, 5).T, *field(rows, k), torch.rand(3, users) + 0.1],
        device,
    )


@given(users=st.sampled_from([1, 5, 70]), groups=st.integers(1, 3), size=st.integers(0, 7))
def test_degrees_match_their_reference(device, users, groups, size):
    arguments = [torch.rand(groups, 3, users), torch.randint(-1, 5, (groups, size)), *counts()]
    assert_matches(degrees.weighted_degrees, degrees.reference, arguments, device)


def test_degrees_count_each_edge_and_the_loop():
    weights = torch.tensor([1.0, 10.0, 100.0]).view(1, 3, 1)
    found = degrees.weighted_degrees(weights, torch.tensor([[0, 1, 3, -1]]), *counts())
    assert found.flatten().tolist() == [103, 1, 312, 1]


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


@pytest.mark.parametrize("name", ["attention_aggregate", "shared_attention", "weighted_degrees"])
def test_opcheck(device, name):
    tensors, rest = {
        "attention_aggregate": (
            [torch.randn(5, 4), *field(2, 2, 3), torch.randn(2, 3), torch.rand(2, 2, 3)],
            [True],
        ),
        "shared_attention": ([torch.randn(5, 4), *field(2, 3), torch.rand(3, 4)], [True]),
        "weighted_degrees": ([torch.rand(2, 3, 4), field(2, 3)[0], *counts()], []),
    }[name]
    tensors = [tensor.to(device).requires_grad_(tensor.is_floating_point()) for tensor in tensors]
    torch.library.opcheck(getattr(torch.ops.kgdgl, name).default, (*tensors, *rest))
