"""The layers on trees that all users share, with no vector for each pair of a user and a node."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from kgdgl.nn.user_conv import Levels, UserConv, level_inputs
from kgdgl.ops.products import product
from kgdgl.ops.shared_attention import shared_attention
from kgdgl.ops.shared_layers import shared_layers
from kgdgl.sampling.fields import Fields


def by_matrix(layer: UserConv, pulled: Tensor) -> Tensor:
    """Queries times a linear layer's weight, as queries on its input that do their work on its output.

    [n, in_dim] stays. Where a node and its neighbours have a matrix each, [n, 2 in_dim] gives [2n, in_dim].
    """
    return pulled.unflatten(1, (-1, layer.in_dim)).transpose(0, 1).flatten(0, 1)


def linear_layer(layer: UserConv, fields: Fields, values: Tensor | Levels, weights: Tensor) -> Levels:
    """A linear layer, after the product with the queries of `by_matrix`.

    values: a table [N, queries], or the last layer's result; weights: exp of the scores, [R, users].
    Returns a list of [B · K^h, queries], with as many queries as were pulled back.
    """
    table, steps = level_inputs(fields, values)
    table = table.view(-1, table.shape[1] * layer.in_dim // layer.linear.in_features)
    weights = weights.repeat(1, repeats) if (repeats := table.shape[1] // weights.shape[1]) > 1 else weights
    return [
        shared_attention(table, weights, *layer.shared_level(fields, hop, *step))
        for hop, step in enumerate(steps)
    ]


def activated_layers(
    layers: Sequence[UserConv], fields: Fields, vectors: Tensor, weights: Tensor, queries: Tensor
) -> Tensor:
    """The papers' layers, without gradients, and the roots' products with `queries` [d, users].

    weights: exp of the scores, [R, users]. Returns [trees, users].
    """
    first, dim, trees = layers[0], vectors.shape[1], len(fields.nodes[0])
    table = product(vectors, by_matrix(first, first.linear.weight).T).view(-1, dim)
    levels = [
        first.shared_level(fields, hop, *step) for hop, step in enumerate(level_inputs(fields, table)[1])
    ]
    by_tree: list[Any] = [
        None
        if parts[0] is None
        else torch.cat([part.unflatten(0, (trees, -1)) for part in parts], 1).flatten(0, 1)
        for parts in zip(*(level[:5] for level in levels), strict=True)
    ]
    matrices = torch.stack([layer.linear.weight.T for layer in layers])[1:]
    biases: list[Tensor] = [
        table.new_zeros(dim) if layer.linear.bias is None else layer.linear.bias for layer in layers
    ]
    by_tree += levels[0][5:]
    return shared_layers(table, matrices, torch.stack(biases), weights, queries, *by_tree)
