"""How well classes were predicted."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from torch import Tensor

from kgdgl.answers.intervals import mean_interval
from kgdgl.data.vocabulary import Vocabulary


def validation_figures(probabilities: Tensor, labels: Tensor) -> dict[str, float]:
    """The mean probability of the right class leads: on a few dozen examples it is steadier than accuracy."""
    return {
        "expected_accuracy": float(probabilities.gather(1, labels[:, None]).mean()),
        "accuracy": int((probabilities.argmax(1) == labels).sum()) / len(labels),
    }


@dataclass(frozen=True)
class Tally:
    """For each class: its examples, those found, the times it was predicted, and the baseline's finds.

    counts: [4, classes]. `unknown` examples have an entity or a class that the model lacks, and are misses.
    """

    counts: np.ndarray
    unknown: int = 0

    @classmethod
    def of(
        cls, labels: np.ndarray, predicted: np.ndarray, majority: Any, classes: int, unknown: int = 0
    ) -> Self:
        """majority: the commonest class in training, once or for each example."""
        parts = labels, labels[labels == predicted], predicted, labels[labels == majority]
        return cls(np.stack([np.bincount(part, minlength=classes) for part in parts]), unknown)

    def metrics(self, split: str) -> dict[str, Any]:
        examples, found, _, guessed = self.counts.sum(1).tolist()
        total = examples + self.unknown
        if not total:
            return {"split": "none", "examples": 0}
        return {
            "split": split,
            "accuracy": found / total,
            "interval": {"accuracy": mean_interval(np.arange(total) < found, np.ones(total))},
            "examples": total,
            "unknown": self.unknown,
            "baseline": {"name": "majority class", "accuracy": guessed / total},
        }

    def by_class(self, classes: Vocabulary) -> pd.DataFrame:
        examples, found, predicted, guessed = self.counts
        columns = {
            "class": classes.names.to_pylist(),
            "count": examples,
            "recall": found / examples.clip(1),
            "precision": found / predicted.clip(1),
            "baseline recall": guessed / examples.clip(1),
        }
        frame = pd.DataFrame(columns)[examples > 0]
        return frame.sort_values("count", ascending=False, kind="stable", ignore_index=True)


def without_repeats(right: np.ndarray, repeated: np.ndarray) -> dict[str, Any]:
    """Where training had some of the examples too: their number, and the accuracy on any others."""
    others = {} if repeated.all() else {"accuracy_without_repeats": float(right[~repeated].mean())}
    return {"repeats": int(repeated.sum()), **others} if repeated.any() else {}
