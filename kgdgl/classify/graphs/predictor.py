"""A trained graph classifier. It keeps no graphs, only what is needed to read new ones."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import torch

from kgdgl.answers.held_out import beside_test
from kgdgl.answers.predictor import Predictor, unfilled
from kgdgl.classify.classes import answers
from kgdgl.classify.graphs.data import GraphData, GraphSchema
from kgdgl.classify.graphs.model import GraphModel, graph_set
from kgdgl.classify.metrics import Tally, without_repeats
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.data.feature_ranges import FeatureRanges, Range
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.store.saved import Contents, Saved

log = logging.getLogger("kgdgl")
_NAMES = ("node_labels", "relations", "classes")


@dataclass(frozen=True, eq=False)
class GraphPredictor(Predictor):
    """trained: the digests of the training graphs; taught: those that a later run must not hold out.

    majority: their commonest class. tally, samples: of the graphs held out in training.
    valid: the metrics of the validation part. parts: each graph's name, label and part, and any fold.
    """

    module: GraphModel
    schema: GraphSchema
    majority: int
    trained: np.ndarray
    taught: np.ndarray
    tally: Tally
    samples: pd.DataFrame
    valid: dict[str, Any]
    parts: pa.Table | None

    @classmethod
    def restored(cls, saved: Saved, options: GraphClassifierOptions, device: torch.device) -> Self:
        node_labels, relations, classes = (Vocabulary.from_table(saved.table(name)) for name in _NAMES)
        facts, trained = saved.facts, "trained" if saved.header["format"] > 1 else "taught"
        ranges = FeatureRanges(tuple(Range(*each) for each in facts.get("ranges", ())))
        schema = GraphSchema(node_labels, relations, classes, int(facts["attributes"]), ranges)
        ranges.narrowed(np.zeros((1, schema.attributes)))  # fails if they do not fit
        saved.attach(module := unfilled(lambda: GraphModel(*schema.sizes, options)))
        digests = [saved.tensor(name, None, dtype=torch.int64).numpy() for name in (trained, "taught")]
        tally = Tally(saved.tensor("tally", 4, len(classes), dtype=torch.int64).numpy())
        samples = pd.DataFrame(facts["samples"])
        held = (
            tally,
            samples,
            dict(facts.get("valid", {})),
            saved.table("parts") if "parts" in saved else None,
        )
        return cls(module.to(device), schema, int(facts["majority"]), digests[0], digests[1], *held)

    def contents(self) -> Contents:
        schema, arrays = (
            self.schema,
            {"tally": self.tally.counts, "trained": self.trained, "taught": self.taught},
        )
        facts = {"majority": self.majority, "attributes": schema.attributes, "ranges": schema.ranges.ranges}
        tables = {name: getattr(schema, name).to_table() for name in _NAMES}
        return Contents(
            tables if self.parts is None else tables | {"parts": self.parts},
            {name: torch.tensor(array) for name, array in arrays.items()},
            facts | {"samples": self.samples.to_dict("list"), "valid": self.valid},
        )

    def refreshed(self) -> Self:
        return self

    def predict(self, graphs: Any) -> pd.DataFrame:
        """The likeliest class of each graph in a TU folder, or a list of DGL graphs."""
        data = GraphData.read(graphs, like=self.schema)
        return answers("graph", data.names, np.arange(len(data.names)), self.schema.classes, self._best(data))

    def evaluate(self, graphs: Any, labels: Any = None) -> dict[str, Any]:
        data = GraphData.read(graphs, labels, like=self.schema)
        truth, predicted = data.required_labels(), self._best(data)[1].cpu().numpy()
        known, repeated = truth >= 0, np.isin(data.digests, self.trained)
        if repeated.any():
            log.warning("%d test graphs are training graphs too.", repeated.sum())
        tally = Tally.of(
            truth[known], predicted[known], self.majority, len(self.schema.classes), int((~known).sum())
        )
        valid = beside_test(self.valid) if self.valid.get("examples") else {}
        return tally.metrics("test") | without_repeats(truth == predicted, repeated) | valid

    def breakdown(self) -> pd.DataFrame:
        return self.tally.by_class(self.schema.classes)

    def split(self) -> dict[str, pd.DataFrame]:
        if self.parts is None:
            return super().split()
        rows = self.parts.to_pandas()
        parts = {
            name: rows.loc[rows["part"] == name, ["graph", "label"]] for name in ("train", "valid", "test")
        }
        parts["folds"] = rows.drop(columns="part") if "fold" in rows else rows[:0]
        return {name: part.reset_index(drop=True) for name, part in parts.items() if len(part)}

    def sample_answers(self) -> pd.DataFrame:
        return self.samples.copy()

    def _best(self, data: GraphData) -> tuple[torch.Tensor, torch.Tensor]:
        graphs = graph_set(data, next(self.module.parameters()).device)
        return self.module.classify(graphs, np.arange(len(graphs)))
