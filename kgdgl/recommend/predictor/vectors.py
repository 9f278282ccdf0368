"""Vectors for other programs: users and items whose products rank as the model does, and entities."""

import logging

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.answers.tiles import tiles
from kgdgl.graph.index import GraphIndex
from kgdgl.nn.relation_scores import message_sums
from kgdgl.ops.top_k import top_k
from kgdgl.recommend.data.item_nodes import entity_nodes
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.model.recommender import Recommender

log = logging.getLogger("kgdgl")

_EXTRA_COLUMNS, _AGREEMENT = (32, 128, 512), 0.97
_SAMPLED_USERS, _SAMPLED_ITEMS = 1024, 1024
_FAINTEST = 1e-5  # a factor with less, beside the first, is rounding error


def serving_vectors(scorer: ItemScorer, known: UserItems) -> tuple[Tensor, Tensor]:
    """[users, d + m] and [items, d + m], with the fewest extra columns m whose top tens agree."""
    order = torch.randperm(len(known.lengths), generator=torch.Generator().manual_seed(0)).to(scorer.items)
    fitted, checked = order[:_SAMPLED_USERS], order[-_SAMPLED_USERS:]
    known = known.to(order.device)
    for columns in _EXTRA_COLUMNS:
        users, items = _factors(scorer, fitted, columns)
        if (share := _agreement(scorer, known, checked, users, items)) >= _AGREEMENT:
            break
    say = log.info if share >= _AGREEMENT else log.warning
    say(
        "Ranked by user · item, %.1f%% of the top ten agree with recommend (%d users).",
        100 * share,
        len(checked),
    )
    return users, items


def entity_vectors(module: Recommender, record: Record, items: Tensor) -> Tensor:
    """As wide as `items`: an item's vector for its entity; for any other, its own plus its neighbours' mean.

    The neighbours give a meaning to entities that training never reached.
    """
    own = module.inputs(torch.arange(len(items), len(record.nodes), device=items.device)).vectors
    vectors = torch.cat([items, functional.pad(own, (0, items.shape[1] - own.shape[1]))])
    index = GraphIndex.from_triples(record.edges, len(vectors), len(record.relations)).to(items.device)
    means = message_sums(index, vectors, index.degrees.reciprocal()[index.target])
    vectors[len(items) :] += means[len(items) :]
    return vectors[entity_nodes(record.item_entities, len(record.entities))]


def _factors(scorer: ItemScorer, sample: Tensor, columns: int) -> tuple[Tensor, Tensor]:
    """The model's own vectors, then the leading factors of what their products leave out of the scores.

    That is popularity and each user's attention. A sample of the items places every user, and the
    `sample` of users then places every item, so that no step scores all pairs.
    """
    popular = scorer.popularity.argsort(descending=True, stable=True)
    spread = popular[:: 1 + len(popular) // _SAMPLED_ITEMS]
    few = scorer.among(torch.cat([popular[:_SAMPLED_ITEMS], spread]).unique())
    rests = torch.cat([_split(few, part)[1] for part in sample.split(256)])
    _, sizes, directions = torch.linalg.svd(rests, full_matrices=False)
    kept = sizes[:columns] > _FAINTEST * sizes[0]
    # Users carry most of each factor's size, so that cosines between items stay much as they were.
    scales = 8 * (sizes[:columns][kept] * len(few.items) ** 0.5 / len(sample) ** 0.5).rsqrt()
    basis = directions[:columns][kept].T * scales
    everyone = torch.arange(len(scorer.likes.lengths), device=sample.device)
    parts = (_split(few, everyone[tile]) for tile in tiles(len(everyone), len(few.items), sample.device))
    users = torch.cat([torch.cat([queries, rest @ basis], dim=1) for queries, rest in parts])
    inverse = torch.linalg.pinv(rests @ basis, rtol=0)
    extra = sum(
        inverse[:, tile] @ _split(scorer, sample[tile])[1]
        for tile in tiles(len(sample), len(scorer.items), sample.device)
    )
    items, unused = torch.cat([scorer.vectors, torch.as_tensor(extra).T], dim=1), columns - basis.shape[1]
    return functional.pad(users, (0, unused)), functional.pad(items, (0, unused))


def _split(scorer: ItemScorer, users: Tensor) -> tuple[Tensor, Tensor]:
    """The users' queries, and their scores less the queries' products with the items' vectors."""
    queries = scorer.module.queries(vectors := scorer.users(users))
    return queries, scorer.for_vectors(vectors) - queries @ scorer.vectors.T


def _agreement(scorer: ItemScorer, known: UserItems, sample: Tensor, users: Tensor, items: Tensor) -> float:
    """The share of the sampled users' ten best new items that the products rank among their ten best."""
    shared, total = sample.new_zeros(2)
    for tile in tiles(len(sample), len(items), sample.device):
        ids = sample[tile]
        best, found = (
            top_k(scores, 10, known.known(ids))[1] for scores in (scorer(ids), users[ids] @ items.T)
        )
        shared += ((best[:, :, None] == found[:, None]).any(2) & (best >= 0)).sum()
        total += (best >= 0).sum()
    return int(shared) / int(total) if total else 1.0
