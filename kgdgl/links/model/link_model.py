"""All the weights of a link predictor."""

from torch import nn

from kgdgl.links.model.table_scorer import Encoded, TableScorer
from kgdgl.links.model.tables import TableModel
from kgdgl.links.scorer import LoopPenalty, Scorer


class LinkModel(nn.Module):
    def __init__(self, tables: TableModel) -> None:
        super().__init__()
        self.tables = tables

    def scorer(self, encoded: Encoded) -> Scorer:
        return LoopPenalty(TableScorer(self.tables.decoder, encoded), self.tables.loop_scores)
