"""A vector for each entity: the tables, the encoder and a decoder."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.graph.index import GraphIndex
from kgdgl.links.decoders import decoder_file
from kgdgl.links.model.entity_table import EntityTable
from kgdgl.links.model.table_scorer import Encoded
from kgdgl.links.options import LinkOptions
from kgdgl.nn.decoder import Decoder
from kgdgl.nn.encoder import VALUES_PER_PART, Encoder
from kgdgl.nn.own_loss import OwnLoss
from kgdgl.nn.table import Table
from kgdgl.ops.products import layer_product
from kgdgl.training.encoder_options import WHOLE_GRAPH

_SMALL = 1e-3  # Adagrad's first step on a row is far larger, so the data sets its direction
_COMMON = 0.03  # a part that all entities share gives the relations a gradient from the first step
_LIKENESS = 0.3  # at 1, relations that join unlike entities are learnt less well
_LOOP_PENALTY = 100.0  # far beyond the spread of scores


class TableModel(nn.Module):
    """The layers read the table `inputs`. In the paper's form, their output is all that the decoder sees.

    In the residual form they are narrow, and their output is widened by `lift` and added to each entity's
    `own` vector. So the graph costs little however wide the decoder is, and it has its own relations.
    """

    features: Tensor | None
    loop_scores: Tensor
    #: A loss of the user's, while it trains, since it may have weights.
    loss: OwnLoss

    def __init__(
        self, num_entities: int, num_relations: int, features: Tensor | None, options: LinkOptions
    ) -> None:
        super().__init__()
        assert options.dim and options.layers is not None
        dim, beside = options.dim, options.residual and options.layers > 0
        width = (options.input_dim or dim) if options.layers else dim
        splittable = options.neighbors != WHOLE_GRAPH
        paper_std = (2 / (num_entities + width)) ** 0.5
        averaging = beside and options.layer_start == "mean"
        std = 0.05 if averaging else 0.1 if beside else _SMALL if options.residual else paper_std
        self.register_buffer("features", features, persistent=False)
        columns = 0 if features is None else features.shape[1]
        self.inputs = EntityTable(num_entities, width, std, splittable, columns, _COMMON * averaging)
        self.encoder = Encoder(
            num_relations,
            [width] + [width if beside else dim] * options.layers,
            composition=options.composition,
            residual=options.residual,
            bases=options.bases,
            dropout=options.dropout,
        )
        self.own = EntityTable(num_entities, dim, _SMALL, splittable, columns) if beside else None
        self.lift = nn.Parameter(torch.empty(width, dim).normal_(std=0.1 / dim**0.5)) if beside else None
        self.relations = Table(2 * num_relations, dim, _SMALL) if options.residual else None
        decoder: Decoder = decoder_file(options.decoder).build(options)
        self.bias = EntityTable(num_entities, 1, 0.0, splittable) if decoder.biased else None
        self.decoder = decoder
        self.register_buffer("loop_scores", torch.zeros(2 * num_relations))
        if averaging:
            self._start_as_mean()

    def forward(
        self,
        graphs: GraphIndex | Sequence[GraphIndex],
        sources: Tensor | None = None,
        targets: Tensor | None = None,
        weights: Tensor | Sequence[Tensor] | None = None,
    ) -> Encoded:
        """Encode `targets`, or every entity.

        graphs: the whole index, or the blocks that lead from the entities `sources` to `targets`.
        weights: one for each message, as the encoder takes them.
        """
        inputs = self.inputs.vectors(sources, self.features)
        if self.relations is None:
            hidden, relations = self.encoder(graphs, inputs, weights)
        else:
            hidden, relations = self.encoder.nodes(graphs, inputs, weights), self.relations.weight
        if sources is None and targets is not None:
            hidden = hidden.index_select(0, targets)
        if self.own is not None and self.lift is not None:
            hidden = self.own.vectors(targets, self.features) + layer_product(hidden, self.lift)
        return self._encoded(hidden.to(self.inputs.weight.dtype), relations, targets)

    @torch.no_grad()
    def infer(self, index: GraphIndex) -> Encoded:
        """Encode every entity, in evaluation mode and with few temporaries."""
        hidden, relations = self.encoder.infer(index, self.inputs.vectors(None, self.features))
        if self.own is None or self.lift is None:
            return self._encoded(hidden, relations, None)
        entities, count = self.own.empty_like(), 1 + VALUES_PER_PART // self.lift.shape[1]
        for first in range(0, len(hidden), count):
            rows = slice(first, first + count)
            torch.addmm(self.own.vectors(rows, self.features), hidden[rows], self.lift, out=entities[rows])
        return self._encoded(entities, relations, None)

    def penalise_loops(self, train: Tensor) -> None:
        """Rank an entity last as its own answer, under each relation that has no loop in `train` [E, 3].

        Nothing is more like an entity than itself, and a decoder can hardly learn to except that one case.
        """
        loops = torch.zeros_like(self.loop_scores).view(2, -1)[0]
        loops.index_add_(0, train[:, 1], (train[:, 0] == train[:, 2]).to(loops.dtype))
        self.loop_scores.copy_(torch.where(loops > 0, 0, -_LOOP_PENALTY).repeat(2))

    def parts(self, with_layers: bool) -> nn.ModuleDict:
        """What `init_from` copies, under names that hold with and without layers beside the wide table."""
        parts: dict[str, nn.Module | None] = {
            "wide": self.own or self.inputs,
            "relations": self.relations,
            "bias": self.bias,
            "decoder": self.decoder,
        }
        if with_layers:
            lift = nn.ParameterList([] if self.lift is None else [self.lift])
            parts |= {"narrow": self.own and self.inputs, "encoder": self.encoder, "lift": lift}
        return nn.ModuleDict({name: part for name, part in parts.items() if part is not None})

    @staticmethod
    def row_names(entities: Vocabulary, relations: Vocabulary) -> dict[str, Vocabulary]:
        """The names of the rows of each weight among `parts` that has a row for each name."""
        by_relation = "relations.weight", "encoder.relations", "encoder.basis.coefficients"
        by_entity = "wide.weight", "narrow.weight", "bias.weight"
        return dict.fromkeys(by_entity, entities) | dict.fromkeys(by_relation, relations)

    def tables(self) -> list[nn.Parameter]:
        """The weights that have a row for each entity or relation."""
        return [module.weight for module in self.children() if isinstance(module, Table)]

    @torch.no_grad()
    def _start_as_mean(self) -> None:
        """Make a link's score the likeness of its ends' neighbourhoods.

        Relations that began near zero would pass almost no gradient, and N3 could hold them there.
        """
        assert self.lift is not None and self.relations is not None
        self.encoder.start_as_mean()
        nn.init.eye_(self.lift)
        self.relations.weight.add_(self.decoder.neutral(self.lift.shape[1]), alpha=_LIKENESS)

    def _encoded(self, entities: Tensor, relations: Tensor, ids: Tensor | None) -> Encoded:
        bias = None if self.bias is None else self.bias.vectors(ids)[:, 0]
        return Encoded(
            entities, relations.to(entities.dtype) if self.relations is None else self.relations.weight, bias
        )
