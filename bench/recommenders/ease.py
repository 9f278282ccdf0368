"""EASE, the linear baseline: Steck, Embarrassingly Shallow Autoencoders for Sparse Data, WWW 2019."""

import torch
from torch import Tensor

from kgdgl.recommend.data.user_items import UserItems


def dense(likes: UserItems, items: int) -> Tensor:
    """[users, items], with the likes' weights."""
    matrix = torch.zeros(len(likes.lengths), items)
    matrix[tuple(torch.from_numpy(likes.pairs()).T)] = 1 if likes.weights is None else likes.weights
    return matrix


def ease_weights(gram: Tensor, penalty: float) -> Tensor:
    """What a like of each item adds to each other's score. gram: XᵀX, [items, items]."""
    inverse = torch.cholesky_inverse(torch.linalg.cholesky(gram + penalty * torch.eye(len(gram))))
    return (inverse / -inverse.diagonal()).fill_diagonal_(0)
