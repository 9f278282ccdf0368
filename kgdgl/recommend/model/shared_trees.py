"""The layers on trees that all users share, with no vector for each pair of a user and a node."""

import torch
from torch import Tensor

from kgdgl.nn.user_conv import Levels, UserConv, level_inputs
from kgdgl.ops.products import product
from kgdgl.ops.shared_attention import shared_attention
from kgdgl.ops.shared_layer import shared_layer
from kgdgl.sampling.fields import Fields


def pulled_back(layer: UserConv, queries: Tensor) -> Tensor:
    """For a linear layer: queries on its input that do the work of these on its output.

    [n, out_dim] gives [n, in_dim], or [2n, in_dim] where a node and its neighbours have a matrix each.
    """
    return torch.cat((queries @ layer.linear.weight).split(layer.in_dim, dim=1))


def linear_layer(layer: UserConv, fields: Fields, values: Tensor | Levels, weights: Tensor) -> Levels:
    """A linear layer, after the product with the `pulled_back` queries.

    values: a table [N, queries], or the last layer's result; weights: exp of the scores, [R, users].
    Returns a list of [B · K^h, queries], with as many queries as were pulled back.
    """
    levels = []
    for hop, (own, table, rows) in enumerate(level_inputs(fields, values)):
        own, table = layer.halves(own, table)
        repeats = table.shape[1] // weights.shape[1]
        mixing, relations = layer.mixing(fields, hop, rows, len(table), weights), fields.relations[hop]
        table, repeated = (
            _times(table, mixing.sources),
            weights.repeat(1, repeats) if repeats > 1 else weights,
        )
        sums = shared_attention(table, rows, relations.reshape(rows.shape), repeated, softmax=mixing.softmax)
        sums = _times(sums, mixing.sums)
        levels.append(sums + own if mixing.own is None else torch.addcmul(sums, own, mixing.own))
    return levels


class FirstLayer:
    """The first of the papers' layers, without gradients. Its matrix multiplies the table once."""

    def __init__(self, layer: UserConv, table: Tensor) -> None:
        values = product(table, torch.cat(layer.linear.weight.split(layer.in_dim, dim=1)).T)
        self.layer, (self.own, self.table) = layer, layer.halves(values, values)
        self.bias = table.new_zeros(self.table.shape[1]) if layer.linear.bias is None else layer.linear.bias

    def __call__(self, fields: Fields, hop: int, weights: Tensor, queries: Tensor | None = None) -> Tensor:
        """A level after ReLU, [users, B · K^hop, out_dim]. weights: exp of the scores, [R, users].

        Given `queries` [out_dim, users], their products with the level after tanh, [B · K^hop, users].
        """
        rows = fields.rows[hop + 1].reshape(-1, fields.k)
        own = self.own.index_select(0, fields.rows[hop].flatten().clamp(min=0))
        slots = rows, fields.relations[hop].reshape(rows.shape)
        mixing = self.layer.mixing(fields, hop, rows, len(self.table), weights)
        return shared_layer(own, self.table, self.bias, slots, weights, mixing, queries)


def _times(values: Tensor, factors: Tensor | None) -> Tensor:
    return values if factors is None else values * factors
