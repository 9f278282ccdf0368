"""The names, facts and labels that a node classifier keeps."""

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

import numpy as np
import torch
from torch import Tensor

from kgdgl.answers.held_out import saved_parts
from kgdgl.data.splits import HeldOut, reported
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.graph.index import GraphIndex
from kgdgl.store.saved import Contents, Saved

if TYPE_CHECKING:
    from kgdgl.classify.nodes.data import NodeData

_NAMES = ("entities", "relations", "classes")


@dataclass(frozen=True, eq=False)
class NodeRecord:
    """As in `NodeData`."""

    entities: Vocabulary
    relations: Vocabulary
    classes: Vocabulary
    triples: Tensor
    features: Tensor | None
    train: np.ndarray
    class_counts: np.ndarray
    valid: HeldOut
    test: HeldOut
    device: torch.device

    @classmethod
    def of(cls, data: "NodeData", device: torch.device) -> Self:
        names = data.kg.entities, data.kg.relations, data.classes
        graph = (
            torch.as_tensor(data.kg.triples),
            None if data.features is None else torch.as_tensor(data.features),
        )
        return cls(*names, *graph, data.train, data.class_counts, data.valid, data.test, device)

    @classmethod
    def restored(cls, saved: Saved, device: torch.device) -> Self:
        entities, relations, classes = (Vocabulary.from_table(saved.table(name)) for name in _NAMES)
        triples = saved.tensor("triples", None, 3, dtype=torch.int32)  # checked if it is ever indexed
        features = saved.tensor("features", len(entities), None) if "features" in saved else None
        train = saved.ids("train", (len(entities), len(classes))).numpy()
        if saved.header["format"] == 1:
            counts = np.bincount(train[:, 1], minlength=len(classes))
        else:
            counts = saved.tensor("class_counts", len(classes), dtype=torch.int64).numpy()
        labels = train, counts, *saved_parts(saved, (len(entities), len(classes)))
        return cls(entities, relations, classes, triples, features, *labels, device)

    def contents(self, **others: Tensor) -> Contents:
        labels = {"train": self.train, "class_counts": self.class_counts}
        labels |= {"valid": self.valid.joined(), "test": self.test.joined()}
        tensors = {name: torch.tensor(rows) for name, rows in labels.items()} | {"triples": self.triples}
        tensors |= others if self.features is None else others | {"features": self.features}
        return Contents({name: getattr(self, name).to_table() for name in _NAMES}, tensors)

    @property
    def held_out(self) -> HeldOut:
        """The part that a run reports on."""
        return reported(self.valid, self.test)[1]

    @property
    def sizes(self) -> tuple[int, int, int, int]:
        """The numbers of entities, relations, classes and features."""
        features = 0 if self.features is None else self.features.shape[1]
        return len(self.entities), len(self.relations), len(self.classes), features

    @functools.cached_property
    def inputs(self) -> tuple[GraphIndex, Tensor | None]:
        """The graph's index and the features, on the device."""
        index = GraphIndex.from_triples(self.triples.to(self.device), len(self.entities), len(self.relations))
        return index, None if self.features is None else self.features.to(self.device)
