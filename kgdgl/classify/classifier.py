"""What the two classifiers share: classes by name, the majority baseline, and answers."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from torch import Tensor

from kgdgl.answers.naming import details
from kgdgl.classify.metrics import Tally
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.task import UNTRAINED, DataT, ModuleT, OptionsT, Task
from kgdgl.store.model import Saved

SAMPLE_ANSWERS = 20


class Classifier(Task[OptionsT, DataT, ModuleT]):
    """A task whose answer is one class for each subject."""

    #: The first column of an answer.
    subject: ClassVar[str]
    validation_metric = "expected accuracy"
    inherited: ClassVar[tuple[str, ...]] = ("dim", "layers", "composition", "bases", "norm", "residual")

    classes: Vocabulary = UNTRAINED
    relations: Vocabulary = UNTRAINED
    _majority: int

    def _tally(self, labels: np.ndarray, predicted: np.ndarray, unknown: int = 0) -> Tally:
        return Tally.of(labels, predicted, self._majority, len(self.classes), unknown)

    def _by_class(self, tally: Tally) -> pd.DataFrame:
        frame = pd.DataFrame({"class": self.classes.names.to_pylist(), **tally.by_class()})
        return frame[frame["count"] > 0].sort_values(
            "count", ascending=False, kind="stable", ignore_index=True
        )

    def _answers(
        self, names: Vocabulary, ids: np.ndarray, labels: Tensor, probabilities: Tensor
    ) -> pd.DataFrame:
        return pd.DataFrame(
            {
                self.subject: names.names_of(ids),
                "label": self.classes.names_of(labels.cpu().numpy()),
                "probability": probabilities.cpu().numpy(),
                **details(self.subject, names, ids),
            }
        )

    def _restore_names(self, saved: Saved) -> None:
        self.classes, self.relations = (
            Vocabulary.from_table(saved.table(name)) for name in ("classes", "relations")
        )
        self._majority = int(saved.facts["majority"])

    def _named_rows(self, prefix: str = "") -> dict[str, Any]:
        """The weights of an encoder and its head that have a row for each relation or class."""
        by_relation = dict.fromkeys(["encoder.relations", "encoder.basis.coefficients"], self.relations)
        rows = by_relation | dict.fromkeys(["head.weight", "head.bias"], self.classes)
        return {prefix + name: names for name, names in rows.items()}


def majority_of(labels: np.ndarray) -> int:
    return int(np.bincount(labels).argmax())
