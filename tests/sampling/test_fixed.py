import collections
import itertools
import math
import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import dgl
import numpy as np
import pytest
import torch
from scipy import stats

from kgdgl import InputError
from kgdgl.sampling import sample_fixed, sample_tree


def star(degree):
    """Nodes 0 to degree - 1 each point at node `degree`."""
    return dgl.graph((torch.arange(degree), torch.full((degree,), degree)))


def draws(degree, k, count, seed=0):
    return sample_fixed(star(degree), torch.full((count,), degree), k, seed).nodes


def assert_uniform(outcomes, possible):
    counts = list(collections.Counter(outcomes).values())
    assert len(counts) == possible
    assert 1e-4 < stats.chisquare(counts).pvalue < 1 - 1e-4


@pytest.mark.parametrize(("degree", "k"), [(2, 1), (3, 8), (40, 4), (1000, 32)])
def test_every_neighbour_is_equally_likely_and_the_first_is_drawn(degree, k):
    assert_uniform(draws(degree, k, 4000).flatten().tolist(), degree)


@pytest.mark.parametrize(("degree", "k"), [(12, 2), (7, 3), (9, 8)])
def test_every_pair_and_larger_subset_is_equally_likely(degree, k):
    assert_uniform(map(frozenset, draws(degree, k, 20_000).tolist()), math.comb(degree, k))


def test_draws_with_replacement_are_independent():
    assert_uniform(map(tuple, draws(3, 4, 20_000).tolist()), 3**4)


def test_neighbouring_rows_and_seeds_are_independent():
    first, second = (draws(8, 1, 20_000, seed).flatten().tolist() for seed in (0, 1))
    assert_uniform(zip(first, second, strict=True), 64)
    assert_uniform(zip(first[1:], second, strict=False), 64)
    assert_uniform(zip(first[::2], first[1::2], strict=True), 64)


@pytest.mark.parametrize(("degree", "k"), [(5, 5), (6, 5), (33, 32), (300, 200)])
def test_nothing_repeats_where_the_degree_is_at_least_k(degree, k):
    assert (draws(degree, k, 200).sort().values.diff() > 0).all()


@pytest.mark.parametrize("idtype", [torch.int32, torch.int64])
@pytest.mark.parametrize("direction", ["in", "out", "both"])
def test_samples_are_edges_with_their_relations(triples, idtype, direction):
    graph = dgl.graph((triples[:, 0], triples[:, 2]), num_nodes=50, idtype=idtype)
    out = sample_fixed(graph, graph.nodes(), 6, seed=1, direction=direction, etypes=triples[:, 1])
    assert out.nodes.dtype == out.relations.dtype == idtype
    known = collections.defaultdict(set)
    for head, relation, tail in triples.tolist():
        if direction != "out":
            known[tail].add((head, relation))
        if direction != "in":
            known[head].add((tail, relation + 3))
    for node, row in enumerate(torch.stack(out, dim=2).tolist()):
        assert set(map(tuple, row)) <= (known[node] or {(-1, -1)})


def test_k_is_over_all_relations_which_are_numbered_as_dgl_sorts_them():
    graph = dgl.heterograph({("n", f"r{i}", "n"): ([i], [11]) for i in range(11)})
    out = sample_fixed(graph, [11], 11)
    assert [graph.etypes[r] for r in out.relations[0]] == [f"r{node}" for node in out.nodes[0]]
    assert sorted(out.nodes[0].tolist()) == list(range(11))


def test_several_node_types_take_and_give_ids_within_the_type():
    graph = dgl.heterograph({("user", "likes", "film"): ([2], [1]), ("film", "has", "genre"): ([0], [3])})
    out = sample_fixed(graph, {"user": [2, 0], "genre": [3], "film": [1]}, 1, direction="both")
    assert {name: ids.tolist() for name, ids in out.nodes.items()} == {
        "user": [[1], [-1]],
        "genre": [[0]],
        "film": [[2]],
    }
    assert {name: ids.tolist() for name, ids in out.relations.items()} == {
        "user": [[3], [-1]],
        "genre": [[0]],
        "film": [[1]],
    }
    for nodes, message in [
        ([0], "dict by type"),
        ({"films": [0]}, "'film'"),
        ({"film": [2]}, "out of range"),
    ]:
        with pytest.raises(InputError, match=message):
            sample_fixed(graph, nodes, 1)


def test_empty_input_and_a_graph_without_edges(device):
    assert sample_fixed(star(3), [], 4).nodes.shape == (0, 4)
    nodes = torch.tensor([1], device=device)
    assert sample_fixed(dgl.graph(([], []), num_nodes=2), nodes, 2).nodes.tolist() == [[-1, -1]]


def test_numpy_numbers_and_huge_seeds_are_taken():
    out = sample_fixed(star(9), np.array([9]), np.int32(3), np.int64(4))
    assert torch.equal(out.nodes, sample_fixed(star(9), 9, 3, 2**64 + 4).nodes)


def test_without_a_seed_torch_supplies_one():
    first, second = draws(99, 4, 9, None), draws(99, 4, 9, None)
    torch.manual_seed(0)
    assert torch.equal(draws(99, 4, 9, None), first)
    assert not torch.equal(first, second)


@pytest.mark.parametrize("nodes", [[-1], [4], [2**40], [0.5], [True], [[0, 1]], ["a"], None])
def test_bad_ids_raise(nodes):
    with pytest.raises(InputError):
        sample_fixed(star(3), nodes, 2)


@pytest.mark.parametrize("k", [0, -1, 2.5, None, 10**12])
def test_a_bad_k_raises(k):
    with pytest.raises(InputError, match="number of neighbours"):
        sample_fixed(star(3), [0], k)


def test_a_bad_direction_or_graph_raises():
    with pytest.raises(InputError, match="'both'"):
        sample_fixed(star(3), [0], 1, direction="all")
    with pytest.raises(InputError, match="DGL graph"):
        sample_fixed("train.tsv", [0], 1)


def test_a_compiled_function_draws_the_same_tree(index):
    def leaves(roots):
        return sample_tree(index, roots, 3, 2, seed=1).nodes[2]

    expected = leaves(torch.arange(5))
    compiled = torch.compile(leaves, backend="aot_eager", fullgraph=True)
    assert torch.equal(compiled(torch.arange(5)), expected)
    with pytest.raises(InputError, match="out of range"):
        compiled(torch.arange(50, 55))


@pytest.mark.parametrize("root", [50, -1, 0.5])
def test_a_root_that_is_no_node_is_refused(index, root):
    with pytest.raises(InputError):
        sample_tree(index, torch.tensor([0, root]), 3, 2)


def test_the_thread_count_does_not_change_the_sample(set_threads):
    samples = []
    for threads in (1, 2, 5):
        set_threads(threads)
        samples.append(draws(50, 8, 10_000))
    assert all(torch.equal(a, b) for a, b in itertools.pairwise(samples))


def test_python_threads_may_share_a_graph_that_has_no_index_yet():
    graph, nodes = star(50), torch.full((5000,), 50)
    with ThreadPoolExecutor(4) as pool:
        samples = list(pool.map(lambda seed: sample_fixed(graph, nodes, 8, seed).nodes, range(8)))
    assert all(torch.equal(sample, draws(50, 8, 5000, seed)) for seed, sample in enumerate(samples))


def listed_draws():
    return draws(50, 8, 5000).tolist()


def test_a_process_forked_after_threaded_sampling_samples_too(set_threads):
    set_threads(2)
    expected = listed_draws()
    child = multiprocessing.get_context("fork").Process(
        target=lambda: exit(listed_draws() != expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_each_level_of_a_tree_holds_neighbours_of_the_one_above(device, triples, index):
    tree = sample_tree(index.to(device), torch.tensor([0, 49, 7], device=device), 3, 3, seed=2)
    messages = {(h, r, t) for h, r, t in triples.tolist()} | {(t, r + 3, h) for h, r, t in triples.tolist()}
    assert [level.shape[1] for level in tree.nodes] == [1, 3, 9, 27]
    for parents, children, relations in zip(tree.nodes, tree.nodes[1:], tree.relations, strict=False):
        drawn = torch.stack([children, relations, parents.repeat_interleave(3, dim=1)], dim=2)
        assert set(map(tuple, drawn[::2].flatten(0, 1).tolist())) <= messages
        assert (drawn[1::2, :, :2] == -1).all()


@pytest.mark.parametrize(("roots", "k", "hops"), [(1, 32, 5), (1, 1, 10**9), (1, 2, -1), (2000, 32, 4)])
def test_a_field_past_the_limits_is_refused(index, roots, k, hops):
    with pytest.raises(InputError):
        sample_tree(index, torch.zeros(roots, dtype=torch.int64), k, hops)
