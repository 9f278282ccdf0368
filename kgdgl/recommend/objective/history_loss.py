"""Training the default recommender: from part of a user's likes, pick out the rest among shared negatives."""

import math

import torch
from torch import Tensor

from kgdgl.ops.generators import generator, seed_generators
from kgdgl.ops.item_terms import unit_rows
from kgdgl.ops.run_products import run_sums
from kgdgl.ops.target_losses import target_losses
from kgdgl.ops.totals import Term, total
from kgdgl.recommend.model.history import HistoryRecommender, Tastes
from kgdgl.recommend.objective.history_examples import Examples, Splitter
from kgdgl.recommend.objective.problem import RecommendationProblem, RecommenderObjective
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.negatives import NegativeSampler
from kgdgl.sampling.padding import packed
from kgdgl.training.adagrad_optimizer import RowAdagrad
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.batches import derived_seed
from kgdgl.training.optimizer import Optimizer

_SMOOTHED_USERS = 128  # of a batch; the relations' scores need few examples
_TINY = 1e-24  # added to a user's squared length, which is 0 without a history
_DENSE_LR, _LAYER_LR = 0.2, 0.01  # times the table's
_TUNING_USERS, _TUNING_ROUNDS = 512, 3
_TUNING_STEPS = (0.2, 0.5)  # the first, in log τ and log c
_RANKING_MARGIN = 0.1  # in log τ: the best ranking needs a higher temperature than the best likelihood


class HistoryObjective(RecommenderObjective[HistoryRecommender]):
    """An example is a user with a fresh split of their likes, so that one history serves many targets."""

    def __init__(
        self, module: HistoryRecommender, problem: RecommendationProblem, options: RecommenderOptions
    ) -> None:
        super().__init__(module, problem, options)
        assert options.negatives and options.l2 is not None
        self._l2 = options.l2 / len(self.likes) * (1.0 if problem.penalties is None else problem.penalties)
        self._splitter, exam = problem.sequences or Splitter(self.likes), problem.exam
        self.examples = len(self._splitter.owners)
        # An unused item is no negative: that would be all it ever learned.
        self._used = module.likes.nonzero()[:, 0].int()
        self._logs = module.log_popularity(problem.sequences.trends if problem.sequences else module.likes)
        self._negatives = NegativeSampler(module.likes[self._used], options.negatives)
        work = self.examples * (self._negatives.count + 40 * self._splitter.targets)
        scoring = len(exam.users) * len(module.likes) / (8 * work)
        self.validation_cost = scoring + min(_TUNING_USERS, len(exam.users)) / self.examples
        self._valid, self._valid_users = exam.likes.to(self.device), exam.users.to(self.device)
        given = options.temperature, options.graph_prior
        steps = [step if value is None else 0.0 for step, value in zip(_TUNING_STEPS, given, strict=True)]
        steps[0] *= not problem.sequences  # the likelihood of distant targets would flatten the scores
        self._tuning_steps = torch.tensor(steps, device=self.device)
        for place, value in enumerate(given):
            module.tuned[place] = module.tuned[place] if value is None else math.log(value)

    def optimizers(self) -> list[Optimizer]:
        module, lr = self.module, self.options.lr
        assert lr
        table, matrices = [module.nodes.weight], [layer.linear.weight for layer in module.layers]
        rest = [weight for weight in module.parameters() if weight not in {*table, *matrices}]
        return [RowAdagrad(table, lr), Adam(rest, lr * _DENSE_LR), Adam(matrices, lr * _LAYER_LR)]

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        examples = self._splitter.split(rows)
        losses, terms, tastes = self._ranking_terms(examples, seed, self.options.cold_share)
        if self.ls_weight:
            few = examples.users[:_SMOOTHED_USERS]
            items = torch.cat([examples.targets[: len(few), :1], self._unliked(few, 1)], dim=1)
            terms.append(self._roughness(few, tastes.weights[: len(few)], items, seed))
        return total(losses, terms)

    def adapt(self, progress: float) -> None:
        """Search near τ and c, by halving steps, for the values that best fit the validation likes."""
        if not len(self._valid) or not self._tuning_steps.any():
            return
        seed_generators(seed := derived_seed(self.options.seed, "tuning", str(progress)))
        order = torch.randperm(len(self._valid_users), device=self.device, generator=generator(self.device))
        rows = order[:_TUNING_USERS]
        targets, weights = self._valid.window(rows, self._splitter.targets)
        weights = (
            weights
            * (self.module.likes[targets] > 0)
            * ~self.likes.contains(self._valid_users[rows], targets)
        )
        examples = self._splitter.asking(self._valid_users[rows], targets, weights)
        tuned = self.module.eval().tuned
        tuned[0] -= (margin := _RANKING_MARGIN * (self.options.temperature is None))
        for halvings in range(_TUNING_ROUNDS):
            tuned.requires_grad_()
            (slope,) = torch.autograd.grad(total(*self._ranking_terms(examples, seed, 0.0)[:2]), tuned)
            tuned.requires_grad_(False).sub_(slope.sign() * self._tuning_steps * (1 - progress) / 2**halvings)
        tuned[0] += margin

    def _ranking_terms(
        self, examples: Examples, seed: int, hidden: float
    ) -> tuple[Tensor, list[Term], Tastes]:
        """Each target's softmax loss against the negatives that its user has not liked, and the penalty."""
        module, likes, drawn = self.module, self.likes, self._negatives.draw()
        negatives, targets = self._used[drawn.ids], examples.targets.flatten()
        shared_ids, shared = self._fields(negatives, self.options.hops, seed).compacted()
        own_ids, own = self._fields(targets, self.options.hops, seed + 2).compacted()
        liked_ids, history = packed(examples.history.flatten(), len(module.likes))
        # One look-up has one gradient, where those of several would have to be joined.
        ids = [shared_ids, own_ids, liked_ids]
        shared_rows, own_rows, liked = module.nodes.padded(torch.cat(ids)).split(list(map(len, ids)))
        sums = run_sums(examples.history_weights, module.directions(liked), history.view_as(examples.history))
        tastes = module.tastes(unit_rows(sums, None, _TINY)[0])
        shared_inputs = module.inputs_of(shared_ids, shared_rows, hidden)
        own_inputs = module.inputs_of(own_ids, own_rows, hidden)
        shared_logs, own_logs = self._log_popularities(examples, negatives)
        logits = module.shared_scores(tastes, shared, shared_inputs, shared_logs)
        scores = module.paired_scores(tastes, own, own_inputs, own_logs)
        rivals = drawn.correction, negatives, examples.users, likes.offsets, likes.items
        launches = self.problem.sequences.launches if self.problem.sequences else None
        losses = target_losses(logits, scores, examples.target_weights, *rivals, launches, examples.periods)
        l2 = self._l2[own_ids] if isinstance(self._l2, Tensor) else self._l2
        return losses, [(own_inputs.squares, l2)], tastes

    def _log_popularities(self, examples: Examples, negatives: Tensor) -> tuple[Tensor, Tensor]:
        """Of the negatives and of the targets, as the module takes them. In time, as they stood then."""
        if examples.periods is None:
            return self._logs[negatives, None], self._logs[examples.targets.flatten(), None]
        shared = self._logs[examples.periods[:, 0], negatives[:, None]]
        return shared, self._logs[examples.periods, examples.targets].view(-1, 1)
