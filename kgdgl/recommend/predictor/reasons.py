"""Why an item is recommended: what its score loses when one edge, relation or like is taken away."""

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.recommend.data.record import Record
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.sampling.fields import Fields

_COLUMNS = ["kind", "rank", "contribution", "attention", "relation", "entity", "liked_relation", "liked"]
_TREES_AT_ONCE = 64


def reasons(scorer: ItemScorer, record: Record, user: int, item: int, k: int) -> pd.DataFrame:
    """Up to `k` rows of each kind, the weightiest first.

    "relation": one of the item's relations, by the attention that the user pays to it.
    "path": item – relation – entity – liked_relation – liked; "edge": the same with no like at its end.
    "like": an item of the user's history. contribution: the score, less the score without that thing.
    """
    device = scorer.items.device
    vector = scorer.users(torch.tensor([user], device=device))
    tree = scorer.fields.of(torch.tensor([item], device=device))
    likes = _like_rows(scorer, tree, user, vector)
    parts = [likes] if isinstance(scorer.module, HistoryRecommender) else []
    if tree.relations and (tree.nodes[1] >= 0).any():
        parts = [
            _relation_rows(scorer, tree, vector),
            _edge_rows(scorer, record, tree, vector, likes),
            *parts,
        ]
    ranked = [part.head(k).assign(rank=np.arange(1, min(k, len(part)) + 1)) for part in parts]
    frame = pd.concat([pd.DataFrame(), *ranked], ignore_index=True).reindex(columns=_COLUMNS)
    return _named(frame, record)


def _like_rows(scorer: ItemScorer, tree: Fields, user: int, vector: Tensor) -> pd.DataFrame:
    module, own = scorer.module, scorer.likes.rows(torch.tensor([user], device=vector.device))
    drops = vector.new_zeros(len(own))
    if isinstance(module, HistoryRecommender) and len(own):
        terms = scorer.directions(own.items.long()) * (1 if own.weights is None else own.weights[:, None])
        vectors = torch.cat([vector, functional.normalize(terms.sum(0) - terms, dim=1)])
        scores = module.shared(vectors, *scorer.prepared(tree))[:, 0]
        drops = scores[0] - scores[1:]
    rows = pd.DataFrame({"kind": "like", "contribution": drops.cpu(), "liked": own.items.cpu()})
    return rows.sort_values("contribution", ascending=False, kind="stable")


def _relation_rows(scorer: ItemScorer, tree: Fields, vector: Tensor) -> pd.DataFrame:
    relations = tree.relations[0][tree.nodes[1] >= 0].unique()
    rows = {
        "kind": "relation",
        "contribution": _drops(scorer, tree, vector, tree.relations[0] == relations[:, None]),
        "attention": scorer.module.relations(vector)[0, relations].softmax(0).cpu(),
        "relation": relations.cpu(),
    }
    return pd.DataFrame(rows).sort_values("attention", ascending=False, kind="stable")


def _edge_rows(
    scorer: ItemScorer, record: Record, tree: Fields, vector: Tensor, likes: pd.DataFrame
) -> pd.DataFrame:
    """Each edge of the item's field, carried on to the like that matters most among those it leads to."""
    slots = torch.stack([tree.relations[0][0], tree.nodes[1][0]], dim=1)
    edges = slots[slots[:, 1] >= 0].unique(dim=0)
    rows = pd.DataFrame(edges.cpu().numpy(), columns=["relation", "entity"])
    rows["contribution"] = _drops(scorer, tree, vector, (slots == edges[:, None]).all(2))
    liked = likes.loc[likes["liked"] != int(tree.nodes[0]), ["liked"]]
    wanted = torch.zeros(len(record.nodes), dtype=torch.bool).index_fill_(0, edges[:, 1].long().cpu(), True)
    near = record.edges[wanted[record.edges[:, 0]] | wanted[record.edges[:, 2]]].numpy()
    steps = pd.DataFrame(np.concatenate([near, near[:, ::-1]]), columns=["entity", "liked_relation", "liked"])
    # An edge that reaches a liked item needs no second step.
    ends = pd.concat([liked.assign(entity=liked["liked"]), liked.merge(steps, on="liked")]).drop_duplicates(
        "entity"
    )
    rows = rows.merge(ends, on="entity", how="left").sort_values(
        "contribution", ascending=False, kind="stable"
    )
    return rows.assign(kind=np.where(rows["liked"].notna(), "path", "edge"))


def _drops(scorer: ItemScorer, tree: Fields, vector: Tensor, removed: Tensor) -> np.ndarray:
    """What the score loses without each row's choice of the root's edges. removed: bool [n, K]."""
    scores = []
    for part in torch.cat([torch.zeros_like(removed[:1]), removed]).split(_TREES_AT_ONCE):
        copies = tree.of(torch.zeros(len(part), dtype=torch.int64, device=part.device))
        nodes = [copies.nodes[0], copies.nodes[1].masked_fill(part, -1), *copies.nodes[2:]]
        scores.append(
            scorer.module.paired(vector, *scorer.prepared(dataclasses.replace(copies, nodes=nodes)))[0]
        )
    found = torch.cat(scores).cpu().numpy()
    return found[0] - found[1:]


def _named(frame: pd.DataFrame, record: Record) -> pd.DataFrame:
    """Names in place of ids. A neighbour that is an item goes by its entity's name."""
    nodes, items = frame["entity"].fillna(-1).to_numpy(np.int64), len(record.items)
    own = record.item_entities.numpy()[nodes.clip(0, items - 1)]
    frame["entity"] = np.where(nodes < 0, -1, np.where(nodes < items, own, nodes - items))
    vocabularies = {
        "relation": record.relations,
        "entity": record.entities,
        "liked_relation": record.relations,
    }
    for column, vocabulary in (vocabularies | {"liked": record.items}).items():
        ids = frame[column].fillna(-1).to_numpy(np.int64)
        names: Any = vocabulary.frame(ids[ids >= 0]).set_axis(np.flatnonzero(ids >= 0))
        for what, values in names.items():
            frame[column if what == "name" else f"{column}_{what}"] = values
    return frame
