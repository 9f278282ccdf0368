import pytest
import torch

from kgdgl.doctor.comparisons import relative_error, serving
from kgdgl.graph.index import GraphIndex
from kgdgl.ops import backends
from kgdgl.ops.adjacency import PathQueries, edges_of
from kgdgl.ops.path_counts import hiding
from kgdgl.ops.path_reference import WIDTH, PathLimits, PathWeights, messages_of, reference
from kgdgl.ops.path_rivals import Answers, Draws, path_rivals
from kgdgl.ops.paths import path_loss, path_values

NODES, R = 60, 3
UNBOUNDED = PathLimits(10_000, 10_000)


def some_triples(edges=150):
    """With a hub, a loop, a repeat, a pair that several facts join, and isolated nodes."""
    draws = torch.Generator().manual_seed(0)
    heads, relations, tails = (torch.randint(n, (edges,), generator=draws) for n in (50, R, 50))
    chosen = torch.tensor([[7, 0, 7], [8, 1, 9], [8, 2, 0], [8, 1, 9], [9, 1, 8], [8, 0, 9], [7, 1, 7]])
    return torch.cat([chosen, torch.stack([heads, relations, tails**5 // 50**4], dim=1)])


def graph_of(triples, device="cpu", nodes=NODES):
    return GraphIndex.from_triples(triples.to(device), nodes, R).adjacency


def hidden(triples, facts, whole, device="cpu"):
    subjects, relations, answers = facts.to(device).int().T.contiguous()
    queries = PathQueries(graph_of(triples, device), subjects, relations)
    return hiding(queries, answers, torch.tensor(whole, device=device), 2 * R)


def some_weights(queries, layers, device="cpu", head=True):
    shapes = [
        (queries, 1 + 11 * layers + 10 * head, WIDTH),
        (2 * R, layers, 3, WIDTH),
        (layers + head, 2, WIDTH, WIDTH),
    ]
    draws = torch.Generator().manual_seed(1)
    values = (0.3 * torch.randn(shape, generator=draws) for shape in shapes + [(2 * R, 2 * WIDTH)] * head)
    return PathWeights(*(value.to(device).requires_grad_() for value in values))


def everyone(device="cpu"):
    return torch.arange(NODES, dtype=torch.int32, device=device)[None]


def test_the_adjacency_holds_each_distinct_edge_and_its_inverse_in_order():
    triples = some_triples()
    graph = graph_of(triples)
    edges = torch.stack(edges_of(graph, torch.arange(NODES)), dim=1)
    assert torch.equal(edges, torch.cat([triples, triples.flip(1) + torch.tensor([0, R, 0])]).unique(dim=0))
    runs, counts = edges[:, :2].unique(dim=0, return_counts=True)
    assert (
        graph.runs[:-1, 0].tolist() == runs[:, 1].tolist()
        and graph.runs[:, 1].diff().tolist() == counts.tolist()
    )
    assert graph.run_offsets.diff().tolist() == runs[:, 0].bincount(minlength=NODES).tolist()


def test_an_adjacency_without_some_edges_scores_like_one_built_without_them():
    triples, weights = some_triples().unique(dim=0), some_weights(1, 3)
    edges = torch.cat([triples[20:26], triples[20:26].flip(1) + torch.tensor([0, R, 0])])
    graphs = graph_of(triples).without(edges), graph_of(torch.cat([triples[:20], triples[26:]]))
    asked = (PathQueries(graph, *triples[20, :2, None].int()) for graph in graphs)
    assert torch.equal(*(path_values(queries, everyone(), weights, PathLimits(9, 5)) for queries in asked))


@pytest.mark.parametrize(("layers", "limits"), [(1, (9, 9, 0)), (3, UNBOUNDED), (5, (6, 4, -7))])
def test_values_and_gradients_match_the_reference(device, layers, limits):
    def results(where):
        triples, bounds = some_triples(), PathLimits(*limits)
        queries, counts = hidden(triples, triples[:4], [False, True, False, False], where)
        ids, corrections = path_rivals(queries, Answers.of(queries.graph, 2 * R), Draws(2, 3, 4, 4), 5)
        weights, bare = some_weights(4, layers, where), some_weights(4, layers, where, head=False)
        loss, states = (
            path_loss(queries, ids, corrections, weights, bounds, 4.0),
            path_values(queries, ids, bare, bounds),
        )
        grads = torch.autograd.grad(loss + states.sin().sum(), [*weights, *bare[:3]])
        return counts, ids, corrections, loss, states, path_values(queries, ids[:1], weights, bounds), *grads

    with serving("cpu", backends.REFERENCE):
        expected = results("cpu")
    assert max(map(relative_error, results(device), expected)) < 1e-4


@pytest.mark.parametrize(("row", "whole"), [(0, False), (0, True), (1, False), (1, True), (2, False)])
def test_a_hidden_fact_leaves_no_trace(device, row, whole):
    triples, weights = some_triples(), some_weights(1, 3, device)
    fact = triples[row]
    same_pair = (triples[:, ::2].sort().values == fact[::2].sort().values).all(1)
    rest = triples[~(same_pair if whole else (triples == fact).all(1))]
    sides = [hidden(graph, fact[None], [whole], device) for graph in (triples, rest)]
    assert sides[0][0].hidden.any() and not sides[1][0].hidden.any()
    found, expected = (
        (counts, path_values(queries, everyone(device), weights, UNBOUNDED)) for queries, counts in sides
    )
    torch.testing.assert_close(found, expected)


def test_unreached_candidates_score_by_their_counts_alone(device):
    triples, weights = some_triples(40), some_weights(2, 1, device)
    queries = PathQueries(
        graph_of(triples, device), *torch.tensor([[8, 9], [0, 4]], dtype=torch.int32, device=device)
    )
    expected = reference(queries, everyone(device), weights, UNBOUNDED)
    torch.testing.assert_close(path_values(queries, everyone(device), weights, UNBOUNDED), expected)


def test_a_state_is_zero_until_a_path_reaches_it(device):
    chain = graph_of(torch.tensor([[i, 0, i + 1] for i in range(9)]), device)
    queries = PathQueries(chain, *torch.tensor([[4], [0]], dtype=torch.int32, device=device))
    states = path_values(queries, everyone(device), some_weights(1, 3, device, head=False), UNBOUNDED)
    assert states[0].any(1).nonzero().flatten().tolist() == [1, 2, 3, 4, 5, 6, 7]


def test_hubs_do_not_raise_the_number_of_messages():
    leaves = torch.arange(2, 5000)
    stars = torch.cat(
        [torch.stack([leaves, leaves % R, torch.full_like(leaves, hub)], dim=1) for hub in (0, 1)]
    )
    queries = PathQueries(graph_of(stars, nodes=5000), *torch.zeros(2, 1, dtype=torch.int32))
    *pushed, pulled = messages_of(queries, 0, torch.tensor([1]), some_weights(1, 6), PathLimits(30, 200))
    assert all(0 < len(layer.sources) <= 31 for layer in pushed) and len(pulled.sources) <= 200
    assert pushed[0].relations.bincount()[R:].tolist() == pytest.approx([10] * R, abs=1)


@pytest.mark.large
def test_rivals_stand_for_every_entity_but_the_known_answers(device):
    triples = some_triples()
    queries, _ = hidden(triples, triples[2].expand(500, 3), [False] * 500, device)
    ids, corrections = path_rivals(queries, Answers.of(queries.graph, 2 * R), Draws(2, 3, 10, 30), 0)
    shares = torch.zeros(NODES + 1).index_add(
        0, ids[:, 1:].flatten().cpu() + 1, corrections[:, 1:].exp().flatten().cpu()
    )
    known = torch.isin(torch.arange(NODES), triples[(triples[:, :2] == triples[2, :2]).all(1), 2])
    torch.testing.assert_close(shares[1:] / 500, 1.0 - known.float(), atol=0.2, rtol=0)


def test_a_few_rivals_give_the_whole_gradient_on_average():
    triples, weights = some_triples(), some_weights(2, 2)
    queries, _ = hidden(triples, triples[1:3], [False, True])
    ids, corrections = path_rivals(queries, Answers.of(queries.graph, 2 * R), Draws(2, 3, 10, 30), 0)

    def gradient(kept, seed):
        loss = path_loss(queries, ids, corrections, weights, UNBOUNDED._replace(seed=seed), kept)
        return torch.autograd.grad(loss, weights.kinds)[0]

    whole, thinned = gradient(1e9, 0), torch.stack([gradient(3.0, seed) for seed in range(400)])
    assert (thinned.mean(0) - whole).norm() < 0.05 * whole.norm() < (thinned - whole).norm(dim=(1, 2)).mean()


def test_threads_change_no_score_and_repeat_their_gradients():
    triples, weights, threads = some_triples(), some_weights(24, 3), torch.get_num_threads()
    queries, _ = hidden(triples, triples[:24], [False] * 24)
    ids, corrections = path_rivals(queries, Answers.of(queries.graph, 2 * R), Draws(2, 3, 10, 30), 0)
    one = PathQueries(queries.graph, queries.subjects[:1], queries.relations[:1])

    def results(count):
        torch.set_num_threads(count)
        shared = path_values(one, everyone().repeat(1, 300), weights._replace(own=weights.own[:1]), UNBOUNDED)
        return shared, *torch.autograd.grad(
            path_loss(queries, ids, corrections, weights, UNBOUNDED, 4.0), weights
        )

    try:
        alone, first, second = results(1), results(3), results(3)
    finally:
        torch.set_num_threads(threads)
    assert torch.equal(alone[0], first[0]) and all(map(torch.equal, first, second))
    torch.testing.assert_close(alone, first)
