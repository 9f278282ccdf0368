from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from kgdgl.errors import InputError
from kgdgl.graph.index import GraphIndex
from kgdgl.ops.composition import Composition, Scales, compose_aggregate

FORWARD = list(Composition)


def skewed_index(edges, nodes=30, relations=5):
    """Node 0 is a hub; the last nodes and relation are unused; loops and duplicates abound."""
    columns = [(torch.rand(edges) ** 4 * (size - 1)).long() for size in (nodes - 2, relations, nodes - 2)]
    return GraphIndex.from_triples(torch.stack(columns, 1), nodes, relations)


def operands(index, width, device, dtype=torch.float32, loops=False):
    nodes = torch.randn(width, index.num_sources).to(device, dtype).T
    relations = torch.randn(2 * index.num_relations + loops, width).to(device, dtype)
    weights = (torch.randn(len(index.source)) * (torch.rand(len(index.source)) < 0.7)).to(device)
    return [tensor.requires_grad_() for tensor in (nodes, relations, weights)]


def composed(a, b, composition):
    if composition != Composition.CORRELATION:
        return a - b if composition == Composition.DIFFERENCE else a * b
    spectra = [torch.complex(x[:, ::2], x[:, 1::2]) for x in (a, b)]
    return torch.view_as_real(spectra[0].conj() * spectra[1]).flatten(1)


def edge_by_edge(index, nodes, relations, weights, composition, scales, loops):
    nodes, relations = nodes.double(), relations.double()
    if scales.values is not None:
        weights = weights * scales.values[index.target] * scales.values[index.source] ** int(scales.symmetric)
    messages = composed(nodes[index.source], relations[index.relation], composition) * weights[:, None]
    sums = messages.new_zeros(2 * index.num_targets, nodes.shape[1]).index_add(0, index.slots(), messages)
    if not loops:
        return sums
    own = composed(nodes[: index.num_targets], relations[-1:], composition)
    return torch.stack([sums[::2], sums[1::2], own], 1).flatten(0, 1)


def value_and_gradients(function, index, inputs, composition, grad):
    out = function(index, *inputs, composition)
    return [out, *torch.autograd.grad(out, inputs, grad.to(out.dtype))]


def assert_matches(
    device, edges, width, composition, dtype=torch.float32, tolerance=1e-5, symmetric=True, loops=True
):
    """symmetric: None for no scales."""
    width += width % 2 if composition == Composition.CORRELATION else 0
    index = skewed_index(edges).to(device)
    inputs = operands(index, width, device, dtype, loops)
    scales = Scales() if symmetric is None else Scales(torch.rand(30, device=device) + 0.5, symmetric)
    grad = torch.randn((2 + loops) * index.num_targets, width).to(device, dtype)
    results = (
        value_and_gradients(partial(function, scales=scales, loops=loops), index, inputs, composition, grad)
        for function in (compose_aggregate, edge_by_edge)
    )
    for got, wanted in zip(*results, strict=True):
        scale = float(wanted.detach().norm(dim=-1).mean().nan_to_num()) + 1
        torch.testing.assert_close(got.double(), wanted.double(), rtol=tolerance, atol=tolerance * scale)


@given(
    edges=st.integers(0, 60),
    width=st.integers(1, 170),
    composition=st.sampled_from(FORWARD),
    symmetric=st.sampled_from([None, False, True]),
    loops=st.booleans(),
)
def test_values_and_gradients_match_an_edge_wise_sum(device, edges, width, composition, symmetric, loops):
    assert_matches(device, edges, width, composition, symmetric=symmetric, loops=loops)


def test_some_targets_get_their_rows_of_the_whole(device):
    index, scales = skewed_index(200).to(device), Scales(torch.rand(30, device=device), True)
    arguments = index, *operands(index, 6, device, loops=True), Composition.PRODUCT, scales, True
    with torch.no_grad():
        parts = [compose_aggregate(*arguments, range(*ends)) for ends in ((0, 7), (7, 7), (7, 30))]
        torch.testing.assert_close(torch.cat(parts), compose_aggregate(*arguments))


@pytest.mark.parametrize("composition", FORWARD)
@pytest.mark.parametrize(("edges", "width"), [(0, 4), (512, 33), (3100, 8)])
def test_hubs_and_empty_rows_at_the_cuts_between_runs(device, composition, edges, width):
    assert_matches(device, edges, width, composition)


@pytest.mark.parametrize("composition", FORWARD)
@pytest.mark.parametrize("width", [3, 70])
def test_bfloat16_is_summed_in_float32(device, composition, width):
    assert_matches(device, 1100, width, composition, torch.bfloat16, tolerance=8e-3)


def test_thread_count_changes_no_bit():
    index = skewed_index(20000)
    inputs, grad = operands(index, 64, "cpu"), torch.randn(60, 64)
    before, results = torch.get_num_threads(), []
    for threads in (1, 3):
        torch.set_num_threads(threads)
        results.append(value_and_gradients(compose_aggregate, index, inputs, Composition.CORRELATION, grad))
    torch.set_num_threads(before)
    assert all(map(torch.equal, *results))


def test_python_threads_do_not_disturb_each_other():
    index = skewed_index(5000)
    cases = [operands(index, 40, "cpu") for _ in range(8)]

    def run(inputs):
        return compose_aggregate(index, *inputs, Composition.PRODUCT)

    with ThreadPoolExecutor(4) as pool:
        assert all(map(torch.equal, pool.map(run, cases), map(run, cases)))


def test_inference_sorts_the_messages_one_way_only():
    index = skewed_index(10)
    with torch.no_grad():
        compose_aggregate(index, *operands(index, 4, "cpu"), Composition.PRODUCT)
    assert {"incoming", "by_source", "by_relation"} & vars(index).keys() == {"incoming"}


def test_second_derivatives_raise():
    index = skewed_index(10)
    nodes, relations, _ = operands(index, 4, "cpu")
    out = compose_aggregate(index, nodes, relations, None, Composition.PRODUCT)
    with pytest.raises(RuntimeError, match="second"):
        torch.autograd.grad(out.sum(), nodes, create_graph=True)


@pytest.mark.parametrize(("node_width", "relation_width"), [(4, 6), (5, 5)])
def test_widths_that_do_not_fit_are_refused(node_width, relation_width):
    vectors = torch.ones(30, node_width), torch.ones(10, relation_width)
    with pytest.raises(InputError):
        compose_aggregate(skewed_index(10), *vectors, None, Composition.CORRELATION)


def test_opcheck(device):
    index = skewed_index(20).to(device)
    nodes, relations, weights = operands(index, 6, device, loops=True)
    rows = [*index.incoming, *index.by_source, *index.by_relation]
    rest = torch.rand(30, device=device), True, True, rows, 2
    torch.library.opcheck(torch.ops.kgdgl.compose_aggregate.default, (nodes, relations, weights, *rest, 0))
    arguments = torch.randn(90, 6, device=device), nodes.detach(), relations.detach(), None, *rest
    torch.library.opcheck(torch.ops.kgdgl.compose_gradients.default, arguments)
    grad = torch.randn(60, 6, device=device)
    arguments = nodes.detach(), relations.detach(), grad, rows[:3], 2
    torch.library.opcheck(torch.ops.kgdgl.compose_dots.default, arguments)
