"""What a link predictor trains on: a softmax for each triple, or the paper's binary loss for each query."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from kgdgl.graph.index import GraphIndex
from kgdgl.links.graph import LinkGraph, known_answers
from kgdgl.links.model.table_scorer import Encoded, TableScorer
from kgdgl.links.model.tables import TableModel
from kgdgl.links.options import LinkOptions
from kgdgl.links.queries import Queries, both_directions
from kgdgl.links.ranks import link_ranks, rank_metrics
from kgdgl.links.scorer import LoopPenalty
from kgdgl.nn.decoder import Decoder
from kgdgl.nn.own_loss import OwnLoss
from kgdgl.nn.own_part import working_copy
from kgdgl.ops.loss import LossForm, Targets, candidate_loss, logit_loss, true_candidates
from kgdgl.ops.precision import product_dtype
from kgdgl.ops.sorting import sorted_ids
from kgdgl.ops.thinning import thin_messages
from kgdgl.own import Own
from kgdgl.sampling.blocks import Block, sample_blocks
from kgdgl.sampling.negatives import NegativeSampler
from kgdgl.sampling.padding import numbered, pads
from kgdgl.training.adagrad_optimizer import RowAdagrad
from kgdgl.training.adam_optimizer import Adam
from kgdgl.training.batches import derived_seed
from kgdgl.training.encoder_options import WHOLE_GRAPH
from kgdgl.training.objective import Objective
from kgdgl.training.optimizer import Optimizer

_FEW_FACTS = 12  # a row with more is damped less
#: Entities for each negative, between which the answer's own correction rises from none to all.
_DENSE_DRAW, _THIN_DRAW = 64, 256
_DENSE_RATE = 0.03  # Adam's rate on the layers, as a share of Adagrad's on the tables
_NARROW = 64  # up to this width, casts to bfloat16 cost a layer more than its products save


@dataclass(frozen=True)
class LinkProblem:
    """The facts to learn, and the validation facts [n, 3], of which each validation ranks `valid_sample`.

    focus: the rows of the graph that are examples of the softmax, if not all are.
    """

    graph: LinkGraph
    valid: Tensor
    valid_sample: Tensor
    focus: Tensor | None = None


class LinkObjective(Objective):
    """What the two losses share: encoding a batch's entities, the optimisers and validation."""

    module: TableModel

    def __init__(self, module: TableModel, problem: LinkProblem, options: LinkOptions) -> None:
        self.module, self.index, self.options = module, problem.graph.index, options
        self.train = problem.graph.triples.to(problem.graph.device)
        self.sizes = self.index.num_targets, self.index.num_relations
        is_narrow = options.precision == "auto" and module.decoder.is_fused
        dtype = product_dtype(self.index.device) if is_narrow else torch.float32
        self.form = LossForm(options.loss == "binary", options.label_smoothing, module.decoder.l1, dtype)
        columns = 0 if module.features is None else module.features.shape[1]
        self._is_wide = not options.residual or max(options.input_dim or 0, columns) > _NARROW
        self._no_edges = self.train.new_empty(0, dtype=torch.int64)
        self.decays = options.preset != "paper"
        if options.preset != "paper":
            module.penalise_loops(self.train)
        self.valid_queries, self.valid_answers = both_directions(
            problem.valid_sample, self.index.num_relations
        )
        # Test facts stay out of this filter, so that they cannot steer training.
        facts = torch.cat([problem.graph.triples, problem.valid.cpu()])
        self.valid_known = known_answers(facts, self.valid_queries, *self.sizes)

    def optimizers(self) -> list[Optimizer]:
        assert self.options.lr
        if not self.options.residual:
            return [Adam(self.module.parameters(), self.options.lr)]
        tables = self.module.tables()
        rest = [weight for weight in self.module.parameters() if not any(weight is table for table in tables)]
        adagrad = RowAdagrad(tables, self.options.lr)
        if self.options.layer_start == "structure" and self.module.own is not None:
            # A first step of full size would let a row with few facts memorise them.
            own, scarcity = self.module.own, (_FEW_FACTS / self.index.degrees).clamp(max=1).square()
            adagrad.damp(own.weight, own.share_of(scarcity)[:, None] / (self.options.batch_size or 1))
        return [adagrad, Adam(rest, _DENSE_RATE * self.options.lr)]

    def validate(self) -> dict[str, float]:
        if not len(self.valid_answers):
            return {}
        everyone = torch.arange(self.index.num_targets, dtype=torch.int32, device=self.index.device)
        dtype = torch.float32 if self.form.l1 else self.form.dtype or torch.float32
        tables = TableScorer(self.module.decoder, self.module.infer(self.index), dtype)
        scorer = LoopPenalty(tables, self.module.loop_scores)
        ranks = link_ranks(scorer, self.valid_queries, self.valid_answers, self.valid_known, everyone)
        return rank_metrics(ranks)

    def _encoded(
        self, ids: Tensor | None, seed: int, hidden_edges: Tensor | None = None, real: Tensor | None = None
    ) -> Encoded:
        """The entities `ids`, or all, with the messages of `hidden_edges` left out."""
        assert self.options.neighbors
        with self._autocast(self._is_wide):
            if not self.options.layers:
                return self.module([], ids, ids)
            hidden = None if hidden_edges is None else sorted_ids(hidden_edges, len(self.train))[0]
            if self.options.neighbors == WHOLE_GRAPH or ids is None:
                return self.module(self.index, None, ids, self._weights([], hidden, seed))
            fanouts = [self.options.neighbors] * self.options.layers
            # Only batch norm reads the mask.
            sources, blocks = sample_blocks(
                self.index, ids, fanouts, seed, real=None if self.options.residual else real, trusted=True
            )
            blocks = [self._thinned(each, hidden, derived_seed(seed, hop)) for hop, each in enumerate(blocks)]
            return self.module(blocks, sources, ids)

    def _thinned(self, block: Block, hidden: Tensor | None, seed: int) -> Block:
        assert block.weights is not None
        weights = self._weights([block.pool.messages.order, block.places, block.weights], hidden, seed)
        return block if weights is None else replace(block, weights=weights)

    def _weights(self, block: list[Tensor], hidden: Tensor | None, seed: int) -> Tensor | None:
        """For the messages of a block, as `thin_messages` takes one, or of the whole graph."""
        if hidden is None and not self.options.edge_dropout:
            return None
        edges = self._no_edges if hidden is None else hidden
        return thin_messages(edges, block, len(self.train), self.options.edge_dropout, seed)

    def _autocast(self, wanted: bool = True) -> torch.autocast:
        enabled = wanted and self.form.dtype == torch.bfloat16
        return torch.autocast(self.index.device.type, torch.bfloat16, enabled=enabled)


class SoftmaxObjective(LinkObjective):
    """Each triple asks for its tail and its head among shared negatives, and for its relation among all."""

    def __init__(self, module: TableModel, problem: LinkProblem, options: LinkOptions) -> None:
        super().__init__(module, problem, options)
        assert options.negatives
        self.focus = problem.focus
        self.examples = len(self.train if self.focus is None else self.focus)
        self._columns = torch.tensor([[2], [0], [1]], device=self.train.device)  # tails, heads, relations
        self.negatives = NegativeSampler(self._frequencies(), options.negatives)
        thinness = math.log(self.sizes[0] / self.negatives.count / _DENSE_DRAW, _THIN_DRAW / _DENSE_DRAW)
        self._corrected = 0.0 if isinstance(options.loss, Own) else min(1.0, max(0.0, thinness))
        if isinstance(options.loss, Own):
            module.loss = OwnLoss(working_copy(options.loss)).to(self.index.device)
        self.known = None
        if options.mask_known:
            self.known = known_answers(self.train, both_directions(self.train, self.sizes[1])[0], *self.sizes)
        self.validation_cost = _validation_cost(
            len(self.valid_answers), self.index, 2 * self.examples * self.negatives.count
        )

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        rows = rows if self.focus is None else self.focus[rows]
        negatives, size = self.negatives.draw(), len(rows)
        answers, relations = self.train[rows, self._columns].flatten().split(2 * size)
        rounded = self._is_wide and self.form.dtype == torch.bfloat16  # oneDNN compiles for each shape
        ids, places, real = numbered(negatives.ids, answers, self.sizes[0], pads(rows), rounded)
        encoded = self._encoded(ids, seed, rows if self.options.hide_targets else None, real)
        local = torch.stack([places[size:], relations, places[:size]], dim=1)
        with self._autocast():
            terms = self.module.decoder.terms(encoded.entities, encoded.relations, local, trusted=True)
        positives = terms.positives
        if encoded.bias is not None:
            positives = positives + encoded.bias.index_select(0, places)
        known = self.known and self.known.of(torch.cat([rows, rows + len(self.train)]))
        targets, rivals = Targets(answers, known, negatives.ids), encoded.first(self.negatives.count)
        loss = self._ranking_loss(
            terms.queries, self._as_drawn(positives, answers), rivals, targets, negatives.correction
        )
        if self.options.relation_loss and terms.pairs is not None:
            relation_loss = self._relation_loss(terms.pairs, encoded.relations, positives[:size], relations)
            loss = loss.add(relation_loss, alpha=self.options.relation_loss)
        return loss.add(terms.penalties.sum(), alpha=(self.options.regularization or 0) / (2 * size))

    def _as_drawn(self, positives: Tensor, answers: Tensor) -> Tensor:
        """With the correction that each answer would have as a negative, where the draw is thin.

        Without it, any rare rival outweighs the answer. A rare answer is then pushed up in full however
        well it scores, and is hardly ever drawn to be pushed back, so it ends above the frequent ones.
        """
        if not self._corrected:
            return positives
        return positives.add(self.negatives.correction_of(answers), alpha=self._corrected)

    def _frequencies(self) -> Tensor:
        """How many examples each entity is an end of."""
        if self.focus is None:
            return self.index.degrees
        return torch.bincount(self.train[self.focus, ::2].flatten(), minlength=self.sizes[0])

    def _relation_loss(self, pairs: Tensor, vectors: Tensor, positives: Tensor, relations: Tensor) -> Tensor:
        """Of a part of the batch, where relations so outnumber the negatives that it would cost the most."""
        assert self.options.negatives
        if (stride := len(vectors) // self.options.negatives) > 1:
            pairs, positives, relations = pairs[::stride], positives[::stride], relations[::stride]
        return candidate_loss(pairs, vectors, positives, Targets(relations), None, self.form)

    def _ranking_loss(
        self, queries: Tensor, positives: Tensor, rivals: Encoded, targets: Targets, correction: Tensor
    ) -> Tensor:
        decoder, is_own = self.module.decoder, isinstance(self.options.loss, Own)
        if decoder.is_fused and not is_own:
            bias = correction if rivals.bias is None else correction + rivals.bias
            positives = positives - decoder.margin if decoder.margin else positives
            return candidate_loss(queries, rivals.entities, positives, targets, bias, self.form)
        scores = _scores(decoder, queries, rivals)
        if is_own:
            return self.module.loss(positives, scores, true_candidates(targets, scores.shape[1]))
        return logit_loss(scores + correction, positives, targets)


class BinaryObjective(LinkObjective):
    """Each distinct query labels every entity as an answer or not."""

    def __init__(self, module: TableModel, problem: LinkProblem, options: LinkOptions) -> None:
        super().__init__(module, problem, options)
        queries, _ = both_directions(self.train.long(), self.sizes[1])
        keys = (queries.subjects * 2 * self.sizes[1] + queries.relations).unique()
        self.queries = Queries(keys // (2 * self.sizes[1]), keys % (2 * self.sizes[1]))
        self.known = known_answers(self.train, self.queries, *self.sizes)
        self.examples = len(keys)
        if module.bias is not None:
            # From even odds the first gradients dwarf the later ones, and Adam remembers them for long.
            odds = 2 * len(self.train) / (self.examples * self.sizes[0])
            module.bias.weight.detach().fill_(math.log(odds))
        self.validation_cost = _validation_cost(
            len(self.valid_answers), self.index, self.examples * self.sizes[0]
        )

    def loss(self, rows: Tensor, seed: int) -> Tensor:
        queries, known = self.queries.of(rows), self.known.of(rows)
        encoded, decoder = self._encoded(None, seed), self.module.decoder
        with self._autocast():
            vectors = decoder.query(
                *(table.index_select(0, ids) for table, ids in zip(encoded[:2], queries, strict=True))
            )
        targets, unused = Targets(known.values[known.starts], known), vectors.new_zeros(len(rows))
        if not decoder.is_fused:
            return logit_loss(_scores(decoder, vectors, encoded), unused, targets, self.form)
        bias = (
            torch.full_like(encoded.entities[:, 0], decoder.margin) if encoded.bias is None else encoded.bias
        )
        return candidate_loss(vectors, encoded.entities, unused, targets, bias, self.form)


def _scores(decoder: Decoder, queries: Tensor, candidates: Encoded) -> Tensor:
    """[queries, candidates], for the losses that cannot do without such a tensor."""
    scores = decoder.compare_all(queries, candidates.entities)
    return scores if candidates.bias is None else scores + candidates.bias


def _validation_cost(queries: int, index: GraphIndex, scores_per_epoch: int) -> float:
    """A score costs a quarter as much without its gradient; encoding an entity costs about 500 scores."""
    return (queries + 500) * index.num_targets / 4 / scores_per_epoch
