"""Each kernel and the best stock-torch way that we know to do its work, on generated inputs.

`size` scales the inputs; at 1 the tables are far larger than a GPU's cache.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.doctor.comparisons import serving
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.relation_counts import RelationCounts
from kgdgl.ops import backends, circular_correlation
from kgdgl.ops.adam import dense_adam, row_adam
from kgdgl.ops.attention import attention_aggregate
from kgdgl.ops.compaction import compact
from kgdgl.ops.composition import Composition, compose_aggregate
from kgdgl.ops.dropping import dropped
from kgdgl.ops.grouping import grouped
from kgdgl.ops.item_terms import mixed_scores, unit_rows
from kgdgl.ops.known import Known
from kgdgl.ops.l1_distance import l1_scores
from kgdgl.ops.labels import folded_labels, item_labels
from kgdgl.ops.levels import Level, degree_factors
from kgdgl.ops.like_draws import absent_items, split_in_time, split_likes
from kgdgl.ops.loss_gradient import loss_gradient
from kgdgl.ops.normalised_tanh import moments_of, normalised, normalised_tanh
from kgdgl.ops.ranking import filtered_ranks
from kgdgl.ops.row_adagrad import row_adagrad
from kgdgl.ops.run_products import run_products, run_sums
from kgdgl.ops.sample_children import sample_children
from kgdgl.ops.shared_attention import shared_attention
from kgdgl.ops.sorting import sorted_ids
from kgdgl.ops.target_losses import target_losses
from kgdgl.ops.thinning import thin_messages
from kgdgl.ops.top_k import top_k
from kgdgl.ops.triple_terms import triple_terms
from kgdgl.sampling import sample_tree

DIM, RELATIONS, K = 128, 200, 8
Work = Callable[[], Tensor]


@dataclass(frozen=True)
class Contest:
    """`bytes` is what the work must read and write. A row of a large table counts each time it is read."""

    name: str
    ours: Work
    stock: Work
    bytes: int
    same_result: bool = True
    edges: int | None = None


def contests(size: float) -> Iterator[Contest]:
    """Tensors are made on torch's default device."""
    rows = int(1_000_000 * size)
    for family in (
        _graph_contests,
        _correlations,
        _step_contests,
        attention_contests,
        recommender_contests,
        score_contests,
        table_contests,
    ):
        yield from family(rows)


def _both_passes(name: str, ours: Work, stock: Work, inputs: list[Tensor], bytes: int) -> Iterator[Contest]:
    """Going back is counted as twice the traffic of going forward."""
    yield Contest(name, torch.no_grad()(ours), torch.no_grad()(stock), bytes)
    slope = torch.randn_like(ours())

    def with_backward(forward: Work) -> Work:
        return lambda: torch.autograd.grad(forward(), inputs, slope)[0]

    yield Contest(f"{name}, with backward", with_backward(ours), with_backward(stock), 3 * bytes)


def by_reference(work: Work) -> Work:
    def reference() -> Tensor:
        with serving(torch.get_default_device().type, backends.REFERENCE):
            return work()

    return reference


def _leaf(*shape: int) -> Tensor:
    return torch.randn(shape, requires_grad=True)


def _graph_contests(rows: int) -> Iterator[Contest]:
    heads, tails = torch.randint(rows, (2 * rows,)), (torch.rand(2 * rows) ** 3 * (rows - 1)).long()
    triples = torch.stack([heads, torch.randint(RELATIONS, heads.shape), tails], dim=1)
    index = GraphIndex.from_triples(triples, rows, RELATIONS)
    for k in (K, 32):
        yield _sampling(index, torch.randint(rows, (rows,)), k)
    # Most nodes here have more than K edges, so that most draws must avoid the earlier ones.
    dense = GraphIndex.from_triples(
        triples % torch.tensor([rows // 16, RELATIONS, rows // 16]), rows // 16, RELATIONS
    )
    for k in (K, 32):
        yield _weighted_sampling(dense, torch.randint(rows // 16, (rows,)), k)
    yield from _batch_contests(index, rows)
    nodes, relations, weights = _leaf(rows, DIM), _leaf(2 * RELATIONS, DIM), torch.rand(4 * rows)

    def edgewise() -> Tensor:
        messages = nodes.index_select(0, index.source) * relations.index_select(0, index.relation)
        return nodes.new_zeros(2 * rows, DIM).index_add_(0, index.slots(), messages * weights[:, None])

    ours = partial(compose_aggregate, index, nodes, relations, weights, Composition.PRODUCT)
    yield from _both_passes(
        "compose and aggregate", ours, edgewise, [nodes, relations], 4 * rows * (6 * DIM + 20)
    )


def _batch_contests(index: GraphIndex, rows: int) -> Iterator[Contest]:
    """On as many ids as a training step has, where the number of launches decides."""
    ids = torch.randint(rows, (1 + rows // 16,))
    keys, hidden, size = ids.int(), ids[:2048].sort().values, len(index.source)

    def order() -> Tensor:
        return grouped(keys, keys, keys, rows).order

    def places() -> Tensor:
        return compact(ids[:0], keys, rows, torch.int32, False)[1]

    def thinned() -> Tensor:
        return functional.dropout(torch.ones(size), 0.3).view(2, -1).index_fill_(1, hidden, 0).flatten()

    yield Contest(
        "sort ids", lambda: sorted_ids(ids, rows)[1], lambda: ids.sort(stable=True)[1], 24 * len(ids)
    )
    yield Contest("numbering nodes", places, by_reference(places), 16 * len(ids))
    yield Contest("group by", order, by_reference(order), 24 * len(ids) + 8 * rows)
    yield Contest(
        "edge dropout", partial(thin_messages, hidden, [], size // 2, 0.3, 0), thinned, 4 * size, False
    )


def _sampling(index: GraphIndex, roots: Tensor, k: int) -> Contest:
    offsets, pairs, _ = index.incoming

    def with_replacement() -> Tensor:
        begin, end = offsets[2 * roots, None], offsets[2 * roots + 2, None]
        places = begin + (torch.rand(len(roots), k) * (end - begin)).long()
        return pairs[places.clamp_(max=len(pairs) - 1)]

    def ours() -> Tensor:
        return sample_tree(index, roots, k, 1, 0).nodes[1]

    name = f"sampling, K={k} (stock draws with replacement)"
    return Contest(name, ours, with_replacement, 24 * len(roots) * (k + 1), False, len(roots) * k)


def _weighted_sampling(index: GraphIndex, roots: Tensor, k: int) -> Contest:
    (offsets, pairs, order), prob = index.incoming, torch.rand(index.num_edges)
    line = functional.pad(prob.repeat(2)[order].double(), (1, 0)).cumsum(0)

    def with_replacement() -> Tensor:
        begin, end = line[offsets[2 * roots, None]], line[offsets[2 * roots + 2, None]]
        points = torch.lerp(begin, end, torch.rand(len(roots), k, dtype=torch.float64))
        return pairs[torch.searchsorted(line[1:-1], points, right=True)]

    def ours() -> Tensor:
        return sample_tree(index, roots, k, 1, 0, prob=prob).nodes[1]

    name = f"weighted sampling, K={k} (stock draws with replacement)"
    return Contest(name, ours, with_replacement, 8 * len(roots) * (4 * k + 3), False, len(roots) * k)


def _correlations(rows: int) -> Iterator[Contest]:
    def by_fft(a: Tensor, b: Tensor) -> Tensor:
        return torch.fft.irfft(torch.fft.rfft(a).conj() * torch.fft.rfft(b), a.shape[1])

    for dim in (64, 200, 512):
        pair = [_leaf(rows // 4, dim), _leaf(rows // 4, dim)]
        ours, stock = partial(circular_correlation, *pair), partial(by_fft, *pair)
        yield from _both_passes(f"circular correlation, d={dim}", ours, stock, pair, 12 * pair[0].numel())


def _step_contests(rows: int) -> Iterator[Contest]:
    """What follows a layer's product, with a quarter of the rows as padding, and the weights' update."""
    values, weight, bias = _leaf(8 + rows // 16, DIM), _leaf(DIM), _leaf(DIM)
    real, moved = torch.arange(len(values)) % 4 < 3, 8 * values.numel()

    def ours() -> Tensor:
        return normalised_tanh(values, real, weight, bias, 1e-5)[0]

    def stock() -> Tensor:
        return normalised(values, moments_of(values, real), weight, bias, 1e-5).tanh()

    yield from _both_passes("padded batch norm and tanh", ours, stock, [values, weight, bias], moved)
    plain = values.detach()
    yield Contest(
        "dropout", partial(dropped, plain, 0.3, 0), partial(functional.dropout, plain, 0.3), moved, False
    )
    weights = [_leaf(64, 64) for _ in range(32)]
    states = []
    for each in weights:
        each.grad = grad = torch.randn_like(each)
        mean, square = torch.zeros(2, 64, 64)
        states.append((each.detach().clone(), mean, square, torch.zeros(()), grad, 0.1))
    fused = torch.optim.Adam(weights, 0.1, fused=True)

    def our_adam() -> Tensor:
        dense_adam(states)
        return states[0][0]

    def stock_adam() -> Tensor:
        fused.step()
        return weights[0].detach()

    yield Contest("Adam on 32 matrices", our_adam, stock_adam, 28 * 32 * 64 * 64)


def attention_contests(rows: int) -> Iterator[Contest]:
    users = 1 + rows // 32
    features, scores = _leaf(rows, DIM), _leaf(users, RELATIONS)
    nodes, relations = (torch.randint(limit, (users, K, K), dtype=torch.int32) for limit in (rows, RELATIONS))

    def bags() -> Tensor:
        weights = scores.gather(1, relations.flatten(1).long()).view(-1, K).softmax(1)
        sums = functional.embedding_bag(nodes.view(-1, K), features, per_sample_weights=weights, mode="sum")
        return sums.view(users, K, DIM)

    ours = partial(attention_aggregate, features, nodes, relations, scores)
    yield from _both_passes(
        "attention aggregate", ours, bags, [features, scores], 4 * users * K * (K + 1) * DIM
    )


def recommender_contests(rows: int) -> Iterator[Contest]:
    """The kernels of csrc/both, on a batch of users with 32 targets and 100 likes each."""
    size, sources = 8 + rows // 256, 100 + rows // 8
    users, likes = torch.arange(size), _likes(size, sources)
    triples = torch.stack(
        [torch.randint(limit, (4 * sources,)) for limit in (sources, RELATIONS, sources)], 1
    )
    index = GraphIndex.from_triples(triples, sources, RELATIONS)
    counts, roots = RelationCounts.of(index), torch.randint(sources, (32 * size,), dtype=torch.int32)
    draw = partial(sample_children, roots, *index.incoming[:2], RELATIONS, K, False, 0)
    (children, relations), table = draw(), _leaf(sources, DIM)
    weights, values, shared = (
        torch.rand(shape, requires_grad=True)
        for shape in [(size, RELATIONS), (sources, DIM), (RELATIONS, DIM)]
    )
    level = Level(roots, children, relations, roots, children, counts.offsets, counts.pairs)
    marks = item_labels(children.view(size, -1), users, *likes, sources).view_as(children)
    trees = roots[:, None], roots[:, None], children, relations, marks, counts.degrees, None, None
    logits, scores, columns = (
        _leaf(size, 512),
        _leaf(size, 32),
        torch.randint(sources, (512,)).sort().values.int(),
    )
    rivals = torch.rand(size, 32), torch.zeros(512), columns, users, *likes, None, None
    slots, vectors, pair = children.numel(), _leaf(size, DIM), [_leaf(512, size), _leaf(512, size)]
    items = torch.rand(sources), columns[:, None], torch.rand(512, 1), torch.rand(2), None
    by_user = roots.view(size, 32), children.view(size, 32, K), counts.offsets, counts.pairs
    passes: dict[str, tuple[Work, list[Tensor], int]] = {
        "shared attention": (
            partial(shared_attention, values, shared, *level),
            [values, shared],
            (slots + 2 * len(roots)) * DIM,
        ),
        "degree factors": (lambda: degree_factors(weights, *by_user)[1], [weights], slots * (2 + 2 * K)),
        "folded labels": (lambda: folded_labels(weights, *trees)[1], [weights], 4 * slots),
        "run products": (
            partial(run_products, vectors, table, by_user[0]),
            [vectors, table],
            len(roots) * DIM,
        ),
        "unit rows": (lambda: unit_rows(table, None, 0.1)[0], [table], 2 * table.numel()),
        "mixed scores": (partial(mixed_scores, *pair, *items), pair, 3 * logits.numel()),
        "target losses": (
            partial(target_losses, logits, scores, *rivals),
            [logits, scores],
            2 * logits.numel(),
        ),
    }
    for name, (work, inputs, moved) in passes.items():
        yield from _both_passes(name, work, by_reference(work), inputs, 4 * moved)
    bags = partial(functional.embedding_bag, by_user[0], table, per_sample_weights=rivals[0], mode="sum")
    yield from _both_passes(
        "run sums", partial(run_sums, rivals[0], table, by_user[0]), bags, [table], 4 * len(roots) * DIM
    )
    rule = None, torch.full((size,), 25, dtype=torch.int32), torch.ones(size), 100, 32, 0
    timed = torch.rand(100 * size), likes[1], torch.full((size,), 100), *rule[1:3], torch.rand(100), 32, 0
    draws: dict[str, tuple[Work, int]] = {
        "children": (lambda: draw()[0], 4 * slots),
        "splitting likes": (lambda: split_likes(users, *likes, *rule)[0], 400 * size),
        "splitting in time": (lambda: split_in_time(users, *likes, *timed)[0], 450 * size),
        "absent items": (partial(absent_items, users, *likes, sources, 32, 0), 132 * size),
        "item labels": (partial(item_labels, children.view(size, -1), users, *likes, sources), 2 * slots),
    }
    for name, (work, moved) in draws.items():
        yield Contest(name, work, by_reference(work), 4 * moved)


def _likes(users: int, items: int) -> tuple[Tensor, Tensor]:
    """CSR rows of 100 sorted items each."""
    gaps = torch.randint(1, 1 + items // 100, (users, 100))
    return torch.arange(users + 1) * 100, (gaps.cumsum(1) - 1).flatten().int()


def score_contests(rows: int) -> Iterator[Contest]:
    queries, columns = 8 + rows // 128, 100 + rows // 64
    scores, positives, answers = (
        torch.randn(queries, columns),
        torch.randn(queries),
        torch.randint(columns, (queries,)),
    )
    known = Known(torch.arange(queries), torch.arange(queries) + 1, answers.int())
    # Stock torch is given its scores with the known columns already masked.
    masked, bars = scores.scatter(1, answers[:, None], -torch.inf), scores.gather(1, answers[:, None])
    tile, traffic = scores.clone(), 4 * scores.numel()

    def loss() -> Tensor:
        loss_gradient(tile, None, None, known.values, *known, positives, False, 0.0)
        return tile

    def softmax() -> Tensor:
        return (masked - masked.logsumexp(1).logaddexp(positives)[:, None]).exp_()

    def counted() -> Tensor:
        return 1 + (masked > bars).sum(1) + (masked == bars).sum(1).double() / 2

    yield Contest("loss gradient", loss, softmax, 2 * traffic)
    yield Contest("filtered ranks", partial(filtered_ranks, scores, answers, known), counted, traffic)
    yield Contest("top 10", lambda: top_k(scores, 10, known)[0], lambda: masked.topk(10).values, traffic)
    left, right = torch.randn(queries // 2, DIM), torch.randn(columns // 4, DIM)
    yield Contest(
        "L1 scores", partial(l1_scores, left, right), lambda: -torch.cdist(left, right, 1), traffic // 8
    )


def table_contests(rows: int) -> Iterator[Contest]:
    batch = 1 + rows // 8
    table, relations, grads = torch.randn(rows, DIM), torch.randn(2 * RELATIONS, DIM), torch.randn(batch, DIM)
    triples = torch.stack([torch.randint(limit, (batch,)) for limit in (rows, RELATIONS, rows)], dim=1)

    def terms() -> Tensor:
        return triple_terms(table, relations, triples, DIM // 2).queries

    def update(weights: Tensor, squares: Tensor) -> Tensor:
        row_adagrad(weights, squares, grads, triples[:, 0], 0.1)
        return weights

    yield Contest("ComplEx terms", terms, by_reference(terms), 20 * batch * DIM)
    ours, stock = (partial(update, table.clone(), torch.ones_like(table)) for _ in range(2))
    yield Contest("Adagrad on rows", ours, by_reference(stock), 20 * batch * DIM)

    def adam(*state: Tensor) -> Tensor:
        row_adam(*state, grads, triples[:, 0].contiguous(), 0.1)
        return state[0]

    ours, stock = (partial(adam, *torch.ones(3, rows, DIM), torch.zeros(())) for _ in range(2))
    yield Contest("Adam on rows", ours, by_reference(stock), 28 * batch * DIM)
