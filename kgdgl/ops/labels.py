"""Label propagation on trees: the labels that are clamped, one level of the pass up, and the loss."""

import torch
from torch import Tensor

from kgdgl.ops.checks import require
from kgdgl.ops.fusion import Shapes, fused
from kgdgl.ops.known import Known
from kgdgl.ops.membership import are_known

_FAINTEST = 1e-18  # below this, the gradient of a quotient overflows


def mean_label(pull: Tensor, total: Tensor) -> Tensor:
    """pull / total, or ½ where no label has arrived."""
    reached = total > _FAINTEST
    return torch.where(reached, pull / torch.where(reached, total, 1), 0.5)


def _labels_layout(nodes: Tensor, users: Tensor, *_: object) -> Shapes:
    require(nodes.dim() == 2 and users.shape == nodes.shape[:1])
    return nodes.shape, [nodes.shape]


@fused(_labels_layout)
def item_labels(nodes: Tensor, users: Tensor, offsets: Tensor, items: Tensor, limit: int) -> Tensor:
    """1 where a user has the item, 0 where not, and NaN for a node that is no item, from `limit` up.

    nodes: int32 [users, n]; users: int64, rows of the CSR `offsets` and sorted int32 `items`.
    """
    liked = are_known(nodes, Known(offsets[users], offsets[users + 1], items))
    return liked.float().masked_fill_(nodes >= limit, torch.nan)


def _folding_layout(
    weights: Tensor, roots: Tensor, parents: Tensor, children: Tensor, *rest: Tensor
) -> Shapes:
    (relations, marks, _, *below), (trees, width), users = rest, parents.shape, weights.shape[0]
    require(all(part is None or part.shape == children.shape for part in (relations, marks, *below)))
    require(roots.shape == (trees, 1) and children.shape[0] == trees and users > 0 and trees % users == 0)
    return (users, trees, width, children.shape[1] // width, weights.shape[1]), [parents.shape] * 2


@fused(_folding_layout, by=("weights", "marks", "ties_below", "labels_below"))
def folded_labels(
    weights: Tensor,
    roots: Tensor,
    parents: Tensor,
    children: Tensor,
    relations: Tensor,
    marks: Tensor,
    degrees: Tensor,
    ties_below: Tensor | None,
    labels_below: Tensor | None,
) -> tuple[Tensor, Tensor]:
    """Folds each parent's subtree into a weight and the label that it ties the parent to, as resistors fold.

    weights: [users, R], exp of the scores; roots: [trees, 1]; parents and the results: [trees, n]; degrees:
    [nodes]; the rest: [trees, n K]. `marks` are the children's clamped labels, or NaN. A root stays free.
    """
    k, present = children.shape[1] // parents.shape[1], children >= 0
    edges = weights.gather(1, (relations * present).long().view(len(weights), -1)).view_as(children)
    fixed = present & (children != roots) & ~marks.isnan()
    shares = degrees[parents] * (parents >= 0) / present.unflatten(1, (-1, k)).sum(2).clamp(min=1)
    ties, labels = edges * fixed, torch.where(fixed, marks, 0 if labels_below is None else labels_below)
    if ties_below is not None:
        passes = present & ~fixed & (ties_below > 0)
        whole = torch.where(passes, edges * shares.repeat_interleave(k, dim=1) + ties_below, 1)
        ties = torch.where(passes, edges * (ties_below / whole), ties)
    total, pull = (part.unflatten(1, (-1, k)).sum(2) * shares for part in (ties, ties * labels))
    return total, mean_label(pull, total)


def _losses_layout(found: Tensor, truth: Tensor, margin: float) -> Shapes:
    require(found.shape == truth.shape)
    return [found.numel()], [found.shape]


@fused(_losses_layout, by=("found", "truth"))
def label_losses(found: Tensor, truth: Tensor, margin: float) -> Tensor:
    """The cross-entropy of each label, once it is drawn in from 0 and 1 by `margin`."""
    found = margin + (1 - 2 * margin) * found
    return -torch.lerp((-found).log1p(), found.log(), truth)
