"""A trained node classifier: it keeps each entity's class, and answers by name."""

import dataclasses
import functools
import logging
import os
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.dgl_graph import ModelGraph
from kgdgl.answers.held_out import beside_test, checked_split, chosen_part, split_frames
from kgdgl.answers.naming import checked_rule
from kgdgl.answers.predictor import Predictor, unfilled
from kgdgl.classify.classes import SAMPLE_ANSWERS, answers, majority_of
from kgdgl.classify.metrics import Tally
from kgdgl.classify.nodes.model import NodeModel
from kgdgl.classify.nodes.record import NodeRecord
from kgdgl.classify.options import NodeClassifierOptions
from kgdgl.data.lookups import read_names
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.splits import HeldOut
from kgdgl.store.saved import Contents, Saved

log = logging.getLogger("kgdgl")


@dataclass(frozen=True, eq=False)
class NodePredictor(Predictor):
    """stored: what `NodeModel.classify` gave when the model was saved."""

    module: NodeModel
    record: NodeRecord
    options: ReadingOptions
    stored: tuple[Tensor, Tensor] | None = None

    @classmethod
    def restored(cls, saved: Saved, options: NodeClassifierOptions, device: torch.device) -> Self:
        record = NodeRecord.restored(saved, device)
        saved.attach(module := unfilled(lambda: NodeModel(*record.sizes, options)))
        count = len(record.entities)
        stored = saved.tensor("probabilities", count), saved.ids("labels", len(record.classes)).view(count)
        return cls(module.to(device), record, options, stored)

    def contents(self) -> Contents:
        return self.record.contents(probabilities=self._best[0], labels=self._best[1])

    def refreshed(self) -> Self:
        return dataclasses.replace(self, stored=None)

    def predict(self, entities: Any = None, *, unknown: str = "error") -> pd.DataFrame:
        """The likeliest class of each entity: one name, a list, a file or frame of names, or else all.

        An unknown name raises, is left out ("skip"), or gets the majority class ("popular").
        """
        checked_rule(unknown)
        if entities is None:
            return self._answers(np.arange(len(self.record.entities)))
        lookup = read_names(self._listed(entities), self.record.entities, "entity", self.options)
        ids = lookup.under(unknown)[:, 0]
        known = self._answers(ids[ids >= 0])
        if strangers := len(ids) - len(known):
            log.warning("%d of the entities are unknown.", strangers)
        if unknown != "popular" or not strangers:
            return known
        counts = self.record.class_counts
        label, share = self.record.classes.names[counts.argmax()].as_py(), counts.max() / counts.sum()
        guesses = lookup.frame()[ids < 0].assign(label=label, probability=share)
        return pd.concat([known.set_axis(np.flatnonzero(ids >= 0)), guesses]).sort_index()

    def evaluate(self, test: Any = None, *, split: str | None = None) -> dict[str, Any]:
        """Accuracy on a table of labels or a DGL graph's, or on a `split` held out in training."""
        from kgdgl.classify.nodes.data import read_labels

        record, split = self.record, checked_split(split, test)
        if test is None:
            name, part = chosen_part(split, record.valid, record.test)
        else:
            given = read_labels(test, "test", record.entities, record.classes, self.options)
            name, part = "test", given.beyond(record.train, "test labels")
        valid = beside_test(self.evaluate(split="valid")) if name == "test" and record.valid else {}
        return self._tally(part).metrics(name) | valid

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The entities, and the vectors that the last linear layer reads."""
        return self.record.entities.frame(), self.module.encode(*self.record.inputs).cpu().numpy()

    def model_graph(self) -> ModelGraph:
        record, rows = self.record, np.arange(len(self.record.entities))
        return ModelGraph(record.entities, record.relations, record.triples.numpy(), rows)

    def breakdown(self) -> pd.DataFrame:
        return self._tally(self.record.held_out).by_class(self.record.classes)

    def split(self) -> dict[str, pd.DataFrame]:
        record = self.record
        columns = {"entity": record.entities, "label": record.classes}
        return split_frames(columns, record.train, record.valid, record.test)

    def sample_answers(self) -> pd.DataFrame:
        rows = self.record.held_out.rows
        return self._answers((rows if len(rows) else self.record.train)[:SAMPLE_ANSWERS, 0])

    @functools.cached_property
    def _best(self) -> tuple[Tensor, Tensor]:
        probabilities, labels = self.stored or self.module.classify(*self.record.inputs)
        return probabilities.cpu(), labels.cpu()

    def _listed(self, given: Any) -> Any:
        """A text is a name unless only a file has it; a pair is a type and a name."""
        if isinstance(given, np.ndarray | pd.Series | pd.Index):
            return given.tolist()
        if isinstance(given, str):
            is_name = self.record.entities.has_any([given]) or not os.path.isfile(given)  # noqa: PTH113
        elif isinstance(given, tuple):
            is_name = len(given) == 2 and given[0] in self.record.entities.types
        else:
            is_name = isinstance(given, int | np.integer)
        return [given] if is_name else given

    def _answers(self, ids: np.ndarray) -> pd.DataFrame:
        rows, (probabilities, labels) = torch.tensor(ids, dtype=torch.int64), self._best
        return answers(
            "entity", self.record.entities, ids, self.record.classes, (probabilities[rows], labels[rows])
        )

    def _tally(self, part: HeldOut) -> Tally:
        predicted, majority = self._best[1].numpy()[part.rows[:, 0]], majority_of(self.record.train[:, 1])
        return Tally.of(part.rows[:, 1], predicted, majority, len(self.record.classes), len(part.unknown))
