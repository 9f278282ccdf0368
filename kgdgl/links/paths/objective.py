"""What the path model trains on: finding a hidden fact's other end among sampled rivals."""

import torch
from torch import Tensor, nn

from kgdgl.links.paths.defaults import TARGET_SHARE, path_settings
from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.paths.model import PathModel
from kgdgl.links.queries import Queries
from kgdgl.links.ranks import rank_metrics
from kgdgl.ops.adjacency import PathQueries
from kgdgl.ops.path_reference import PathWeights
from kgdgl.ops.path_rivals import Answers, Draws, path_rivals
from kgdgl.ops.paths import path_loss, path_values
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.objective import Objective
from kgdgl.training.optimizer import Optimizer

_WALKED, _FREQUENT, _UNIFORM = 96, 64, 64  # draws of rivals
_KEPT = 16.0  # rivals that get a gradient
_VALID_FACTS = 1500


class PathObjective(Objective):
    """An example is a fact of `train`, asked in one direction. It is hidden from the graph, inverse and all.

    With probability `pair_share`, so is every other edge between its two ends. `mirrors` [R] gives for each
    relation r the r' for which (t, r', h) is always hidden with (h, r, t), or -1. With `targets`, a share of
    the examples give way to facts of those relations, and validation is of them alone.
    """

    module: PathModel

    def __init__(
        self,
        model: PathModel,
        graph: PathGraph,
        train: Tensor,
        valid: Tensor,
        *,
        pair_share: float,
        targets: Tensor | None = None,
        mirrors: Tensor | None = None,
        target_share: float = TARGET_SHARE,
        lr: float,
    ) -> None:
        self.module, self.graph, self.train, self.pair_share, self.lr = model, graph, train, pair_share, lr
        self.examples, self.wanted, self.target_share = 2 * len(train), train[:0], target_share
        if targets is not None:
            self.wanted, valid = (part[torch.isin(part[:, 1], targets.to(part))] for part in (train, valid))
        self.valid = valid[:: 1 + len(valid) // _VALID_FACTS].to(train.device)
        model.pair_share.fill_(pair_share)
        model.mirrors.fill_(-1)
        if mirrors is not None:  # as the subject's own edge, by the relation asked
            model.mirrors.copy_(torch.cat([torch.where(mirrors < 0, -1, mirrors + len(mirrors)), mirrors]))
        self.validation_cost = 2 * len(self.valid) / max(1, self.examples)
        self.frequent = Answers.of(graph.adjacency, 2 * graph.num_relations)
        self.draws = Draws(1 + _WALKED // model.layers, model.layers, _FREQUENT, _UNIFORM)

    def optimizers(self) -> list[Optimizer]:
        shared = dict(self.module.named_parameters())
        by_relation = [shared.pop(name) for name in self.module.relation_weights]
        sizes = self.graph.num_entities, self.graph.num_relations, len(self.train)
        shrinkage = path_settings(*sizes, targets=len(self.wanted)).shrinkage
        return [Adam(shared.values(), self.lr), _ShrinkingAdam(by_relation, self.lr, shrinkage)]

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        draws = torch.Generator(rows.device).manual_seed(seed)
        chances = torch.rand(2, len(rows), generator=draws, device=rows.device)
        facts = self.train[rows // 2]
        if len(self.wanted):
            picked = torch.randint(len(self.wanted), rows.shape, generator=draws, device=rows.device)
            facts = torch.where(chances[1, :, None] < self.target_share, self.wanted[picked], facts)
        queries, weights = self._asked(facts, rows % 2 == 1, chances[0] < self.pair_share)
        candidates, corrections = path_rivals(queries, self.frequent, self.draws, seed)
        return path_loss(
            queries, candidates, corrections, weights, self.module.limits._replace(seed=seed), _KEPT
        )

    def validate(self) -> dict[str, float]:
        """Of some validation facts, each rank estimated from the same sample of rivals every time."""
        if not len(self.valid):
            return {}
        facts = self.valid.repeat_interleave(2, dim=0)
        backwards = torch.arange(len(facts), device=facts.device) % 2 == 1
        queries, weights = self._asked(facts, backwards, torch.zeros_like(backwards))
        candidates, corrections = path_rivals(
            queries, self.frequent, self.draws._replace(uniform=4 * self.draws.uniform), 0
        )
        scores = path_values(queries, candidates, weights, self.module.limits)
        ahead = ((scores - scores[:, :1]).sign() + 1) / 2 * (candidates >= 0) * corrections.exp()
        return rank_metrics(1 + ahead[:, 1:].sum(1))

    def _asked(
        self, facts: Tensor, backwards: Tensor, whole_pairs: Tensor
    ) -> tuple[PathQueries, PathWeights]:
        count = self.graph.num_relations
        subjects, relations, answers = torch.where(backwards[:, None], facts.flip(1), facts).unbind(1)
        queries = Queries(subjects, relations + count * backwards)
        return self.module.asking(self.graph, queries, answers, whole_pairs)


class _ShrinkingAdam(Adam):
    """Weight decay towards the mean row, so that a relation with few facts behaves like the others."""

    def __init__(self, parameters: list[nn.Parameter], lr: float, shrinkage: float) -> None:
        super().__init__(parameters, lr)
        self.decay = shrinkage / lr

    @torch.no_grad()
    def step(self, rate: float = 1.0) -> None:
        super().step(rate)
        for parameter in self.parameters:
            parameter.lerp_(parameter.mean(0), self.decay * (self.lr * rate))
