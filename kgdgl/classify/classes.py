"""Classes by name: as labels give them, and in answers."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.answers.naming import details
from kgdgl.data.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch import Tensor

SAMPLE_ANSWERS = 20


def plain(names: pa.Array) -> pa.Array:
    """One tool writes 1.0 and TRUE where another writes 1 and True."""
    return pc.replace_substring_regex(pc.utf8_lower(names), r"^(-?\d+)\.0+$", r"\1")


def class_ids(given: Vocabulary, classes: Vocabulary) -> np.ndarray:
    """The id of each given class, or -1."""
    exact = classes.ids(given.names)
    return np.where(exact >= 0, exact, Vocabulary(plain(classes.names)).ids(plain(given.names)))


def majority_of(labels: np.ndarray) -> int:
    return int(np.bincount(labels).argmax())


def answers(
    subject: str, names: Vocabulary, ids: np.ndarray, classes: Vocabulary, best: "tuple[Tensor, Tensor]"
) -> pd.DataFrame:
    """A row for each of `ids`. best: the probability of each one's likeliest class, and that class."""
    probabilities, labels = (each.cpu().numpy() for each in best)
    columns = {subject: names.names_of(ids), "label": classes.names_of(labels), "probability": probabilities}
    return pd.DataFrame(columns | details(subject, names, ids))
