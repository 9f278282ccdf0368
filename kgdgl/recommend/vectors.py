"""Vectors for the entities of a recommender's graph."""

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.nn.user_conv import message_sums
from kgdgl.recommend.data.item_nodes import entity_nodes
from kgdgl.recommend.facts import RecommenderFacts
from kgdgl.recommend.model.recommender import Recommender


def entity_vectors(module: Recommender, facts: RecommenderFacts, items: Tensor) -> Tensor:
    """[entities, d]: an item's vector for its entity; for any other, its own plus its neighbours' mean.

    The neighbours give a meaning to entities that training never reached.
    """
    others = torch.arange(len(items), len(facts.nodes), device=items.device)
    vectors = torch.cat([items, module.inputs(others).vectors])
    index = GraphIndex.from_triples(facts.edges, len(vectors), len(facts.relations)).to(items.device)
    means = message_sums(index, vectors, index.degrees.reciprocal()[index.target])
    vectors[len(items) :] += means[len(items) :]
    return vectors[entity_nodes(facts.item_entities, len(facts.entities))]
