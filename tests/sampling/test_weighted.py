import collections
import itertools
import math

import dgl
import pytest
import torch
from scipy import stats

from kgdgl import InputError
from kgdgl.graph import index_of
from kgdgl.sampling import FixedNeighborSampler, sample_blocks, sample_fixed, sample_tree


def star(degree):
    return dgl.graph((torch.arange(degree), torch.full((degree,), degree)))


def draws(weights, k, count, device="cpu"):
    nodes = torch.full((count,), len(weights), device=device)
    return sample_fixed(star(len(weights)), nodes, k, 0, prob=torch.as_tensor(weights)).nodes.cpu()


def assert_follows(drawn, chances):
    counts = collections.Counter(map(tuple, drawn.tolist()))
    assert counts.keys() == chances.keys()
    expected = [len(drawn) * chance for chance in chances.values()]
    assert 1e-4 < stats.chisquare([counts[key] for key in chances], expected).pvalue < 1 - 1e-4


@pytest.mark.parametrize("k", [1, 3, 4])
def test_each_draw_is_by_weight_among_the_edges_left(k):
    weights = [0, 3.0, 1, 0, 2, 6]
    chances = {
        order: math.prod(weights[i] / (12 - sum(weights[j] for j in order[:n])) for n, i in enumerate(order))
        for order in itertools.permutations([1, 2, 4, 5], k)
    }
    assert_follows(draws(weights, k, 20_000), chances)


def test_with_fewer_than_k_edges_of_positive_weight_draws_are_independent():
    chances = {
        row: 0.25 ** row.count(0) * 0.75 ** row.count(3) for row in itertools.product([0, 3], repeat=3)
    }
    assert_follows(draws([1.0, 0, 0, 3], 3, 20_000), chances)


def test_tiny_weights_keep_their_ratio_once_the_large_one_is_drawn():
    assert_follows(draws([1e-12, 1.0, 3e-12], 2, 5000), {(1, 0): 0.25, (1, 2): 0.75})


@pytest.mark.parametrize("k", [5, 40])
def test_k_edges_of_any_positive_weight_are_all_drawn_and_none_of_weight_0(device, k):
    weights = torch.zeros(2 * k, dtype=torch.float64)
    weights[1::2] = torch.logspace(-300, 308, k, dtype=torch.float64)
    assert (draws(weights, k, 3, device).sort().values == torch.arange(1, 2 * k, 2)).all()


def test_a_node_whose_weights_are_all_0_has_no_neighbours(device):
    assert (draws([0.0, 0], 3, 2, device) == -1).all()
    index = index_of(star(2), device=device)
    asked = {"nodes": torch.tensor([2], device=device), "prob": torch.zeros(2), "padded": True}
    assert sample_blocks(index, fanouts=[1], **asked)[1][0].num_edges == 0


def test_the_thread_count_does_not_change_the_sample(set_threads):
    weights, samples = torch.rand(50), []
    for threads in (1, 3):
        set_threads(threads)
        samples.append(draws(weights, 8, 3000))
    assert torch.equal(*samples)


def test_weights_may_be_named_or_by_type_or_a_mask_and_serve_both_directions():
    graph = dgl.heterograph({("n", "a", "n"): ([1, 2, 0], [0, 0, 3]), ("n", "b", "n"): ([4, 0], [0, 5])})
    graph.edges["a"].data["w"] = own = torch.tensor([0.0, 1, 0])
    flat = torch.tensor([0, 1, 0, 1, 1])
    for prob in (
        "w",
        {"a": own, ("n", "b", "n"): [1, 1]},
        flat,
        flat.bool(),
        flat.numpy(),
        flat[:, None].half(),
    ):
        for direction, expected in {"in": {2, 4}, "out": {5}, "both": {2, 4, 5}}.items():
            found = sample_fixed(graph, [0], 40, 0, direction=direction, prob=prob).nodes
            assert set(found[0].tolist()) == expected
    tree = sample_tree(index_of(graph), torch.tensor([0]), 3, 1, prob=flat)
    assert sorted(tree.nodes[1][0].tolist()) == [2, 4, 5]


def test_changed_weights_take_effect_and_weights_that_take_turns_are_laid_out_once(monkeypatch):
    graph, first, second = star(2), torch.tensor([1.0, 0], requires_grad=True), torch.tensor([0.0, 1])
    graph.edata["w"] = second

    def drawn(*probs):
        return [sample_fixed(graph, [2], 1, prob=prob).nodes.item() for prob in probs]

    assert drawn(first, second, "w") == [0, 1, 1]
    with monkeypatch.context() as patch:
        patch.setattr("kgdgl.sampling.pooling._laid_out", None)
        assert drawn(first, second, first.clone(), "w") == [0, 1, 0, 1]
    second.copy_(first.detach())
    assert drawn(second, "w") == [0, 0]
    graph.edata["w"] = torch.zeros(2)
    assert drawn("w") == [-1]


@pytest.mark.parametrize(
    ("prob", "message"),
    [
        ([1, -1], "not negative"),
        ([1, math.nan], "nan"),
        ([1, math.inf], "inf"),
        ([1, 1, 1], "prob has shape"),
        (["a", "b"], "a number for each edge"),
        (torch.ones(2) * 1j, "real"),
        ("weight", "no edge feature"),
        ({"likes": [1, 1]}, "no edge type"),
    ],
)
def test_bad_weights_raise(prob, message):
    with pytest.raises(InputError, match=message):
        sample_fixed(star(2), [2], 1, prob=prob)


def test_a_blocks_sum_over_the_edges_of_positive_weight_is_unbiased():
    # 4,000 copies of one node's six edges, which each draw from a stream of their own.
    weights, values = torch.tensor([0, 4.0, 1, 2, 1, 8]), torch.tensor([9.0, 1, 5, -2, 3, 2])
    index = index_of(dgl.graph((torch.arange(6).repeat(4000), 6 + torch.arange(24_000) // 6)))
    inputs, (block,) = sample_blocks(index, 6 + torch.arange(4000), [3], 0, prob=weights.repeat(4000))
    sums = (values[inputs[block.source]] * block.weights).view(4000, 3).sum(1)
    assert abs(sums.mean() - values[1:].sum()) < 4 * sums.std() / 4000**0.5 < 0.6
    even = sample_blocks(index, torch.tensor([6]), [4], prob=torch.ones(24_000))[1][0]
    torch.testing.assert_close(even.weights, torch.full((4,), 1.5))


def test_the_loaders_blocks_name_their_edges_and_leave_out_the_excluded(triples):
    graph = dgl.graph((triples[:, 0], triples[:, 2]), num_nodes=50)
    graph.edata["w"] = torch.rand(300) * (torch.arange(300) % 2)
    inputs, _, (block,) = FixedNeighborSampler([3], "in", prob="w").sample(graph, graph.nodes())
    assert torch.equal(block.in_degrees(), torch.bincount(triples[1::2, 2], minlength=50).clamp(max=3))
    assert block.edata["w"].all()
    assert torch.equal(inputs[torch.stack(block.edges(), 1)], triples[block.edata[dgl.EID], ::2])
    (block,) = FixedNeighborSampler([-1], prob="w").sample(graph, graph.nodes(), torch.arange(100))[2]
    assert block.edata[dgl.EID].unique().tolist() == list(range(101, 300, 2))
