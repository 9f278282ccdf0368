"""Training the default recommender: from part of a user's likes, pick out the rest among shared negatives."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.ops.attention import attention_aggregate
from kgdgl.ops.generators import generator, seed_generators
from kgdgl.ops.partition import log_partition
from kgdgl.recommend.model.history import HistoryRecommender
from kgdgl.recommend.objective.history_examples import Examples, Splitter
from kgdgl.recommend.objective.problem import RecommendationProblem, RecommenderObjective
from kgdgl.recommend.options import RecommenderOptions
from kgdgl.sampling.negatives import NegativeSampler
from kgdgl.sampling.padding import distinct, real_sum
from kgdgl.training.adagrad_optimizer import RowAdagrad
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.batches import derived_seed
from kgdgl.training.optimizer import Optimizer

_SMOOTHED_USERS = 128  # of a batch; the relations' scores need few examples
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
        assert options.negatives
        self._splitter, exam = Splitter(self.likes), problem.exam
        self.examples = len(self._splitter.owners)
        # An unused item is no negative: that would be all it ever learned.
        self._used = module.likes.nonzero()[:, 0]
        self._negatives = NegativeSampler(module.likes[self._used], options.negatives)
        work = self.examples * (self._negatives.count + 40 * self._splitter.targets)
        scoring = len(exam.users) * len(module.likes) / (8 * work)
        self.validation_cost = scoring + min(_TUNING_USERS, len(exam.users)) / self.examples
        self._valid, self._valid_users = exam.likes.to(self.device), exam.users.to(self.device)
        given = options.temperature, options.graph_prior
        steps = [step if value is None else 0.0 for step, value in zip(_TUNING_STEPS, given, strict=True)]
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
        vectors = self._user_vectors(examples)
        few = examples.users[:_SMOOTHED_USERS]
        items = torch.cat([examples.targets[: len(few), :1], self._unliked(few, 1)], dim=1)
        roughness = self._roughness(few, vectors[: len(few)], items, seed)
        return self._ranking_loss(examples, vectors, seed) + roughness

    def adapt(self, progress: float) -> None:
        """Search near τ and c, by halving steps, for the values that best fit the validation likes."""
        if not len(self._valid) or not self._tuning_steps.any():
            return
        seed_generators(seed := derived_seed(self.options.seed, "tuning", str(progress)))
        order = torch.randperm(len(self._valid_users), device=self.device, generator=generator(self.device))
        rows = order[:_TUNING_USERS]
        targets, weights = self._valid.window(rows, self._splitter.targets)
        weights = weights * (self.module.likes[targets] > 0)
        examples = self._splitter.asking(self._valid_users[rows], targets, weights)
        with torch.no_grad():
            vectors = self._user_vectors(examples)
        tuned = self.module.eval().tuned
        tuned[0] -= (margin := _RANKING_MARGIN * (self.options.temperature is None))
        for halvings in range(_TUNING_ROUNDS):
            tuned.requires_grad_()
            (slope,) = torch.autograd.grad(self._ranking_loss(examples, vectors, seed), tuned)
            tuned.requires_grad_(False).sub_(slope.sign() * self._tuning_steps * (1 - progress) / 2**halvings)
        tuned[0] += margin

    def _user_vectors(self, examples: Examples) -> Tensor:
        history = examples.history.unsqueeze(1)
        ids, places, _ = distinct(history.flatten(), len(self.module.likes))
        rows, factors = (
            places.view_as(history).masked_fill_(history < 0, -1),
            examples.history_weights.unsqueeze(1),
        )
        alike = torch.zeros_like(rows), factors.new_zeros(len(rows), 1)
        sums = attention_aggregate(self.module.directions(ids), rows, *alike, factors, softmax=False)
        return functional.normalize(sums.squeeze(1), dim=1)

    def _ranking_loss(self, examples: Examples, vectors: Tensor, seed: int) -> Tensor:
        """Each target's softmax loss against the negatives that its user has not liked."""
        drawn = self._negatives.draw()
        negatives = self._used[drawn.ids]
        items, places, _ = distinct(examples.targets.flatten(), len(self.module.likes))
        shared_ids, shared = self._fields(negatives, self.options.hops, seed).compacted()
        own_ids, own = self._fields(items, self.options.hops, seed + 2).compacted()
        ids = [shared_ids, own_ids]
        shared_inputs, own_inputs = self.module.inputs(torch.cat(ids)).split(list(map(len, ids)))
        logits = self.module.shared(vectors, shared, shared_inputs) + drawn.correction
        rivals = log_partition(logits, self.likes.known(examples.users), negatives)
        scores = self.module.paired(vectors, own.of(places), own_inputs)
        losses = functional.softplus(rivals.unsqueeze(1) - scores) * examples.target_weights
        assert self.options.l2 is not None
        penalty = real_sum(own_inputs.squares, own.real) * (self.options.l2 / len(self.likes))
        return losses.sum() / len(vectors) + penalty
