"""The layers on trees that all users share, with no vector for each pair of a user and a node."""

from torch import Tensor

from kgdgl.nn.user_conv import Levels, UserConv, level_inputs
from kgdgl.ops.products import product
from kgdgl.ops.shared_attention import shared_attention
from kgdgl.ops.shared_layer import shared_layer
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


class FirstLayer:
    """The first of the papers' layers, without gradients. Its matrix multiplies the table once."""

    def __init__(self, layer: UserConv, table: Tensor) -> None:
        self.layer, (dim, _) = layer, layer.linear.weight.shape
        self.table = product(table, by_matrix(layer, layer.linear.weight).T).view(-1, dim)
        self.bias = table.new_zeros(dim) if layer.linear.bias is None else layer.linear.bias

    def __call__(self, fields: Fields, hop: int, weights: Tensor, queries: Tensor | None = None) -> Tensor:
        """A level after ReLU, [users, B · K^hop, out_dim]. weights: exp of the scores, [R, users].

        Given `queries` [out_dim, users], their products with the level after tanh, [B · K^hop, users].
        """
        level = self.layer.shared_level(fields, hop, *level_inputs(fields, self.table)[1][hop])
        return shared_layer(self.table, self.bias, weights, queries, *level)
