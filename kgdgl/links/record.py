"""What a link predictor keeps of its data, so that it answers without the training files."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from kgdgl.data.splits import HeldOut, reported
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.links.model.tables import Encoded
from kgdgl.nn.feature_input import unit_rows
from kgdgl.store.model import Contents, Saved

if TYPE_CHECKING:
    from kgdgl.links.data import LinkData


@dataclass(frozen=True, eq=False)
class LinkRecord:
    """train, facts (of every part): [n, 3], on the CPU; held_out: the reported part, named `split`."""

    entities: Vocabulary
    relations: Vocabulary
    train: Tensor
    facts: Tensor
    features: Tensor | None
    split: str
    held_out: HeldOut

    @classmethod
    def of(cls, data: "LinkData") -> Self:
        train, facts = torch.from_numpy(data.train), torch.from_numpy(data.known)
        features = None if data.features is None else unit_rows(torch.from_numpy(data.features))
        return cls(data.entities, data.relations, train, facts, features, *reported(data.valid, data.test))

    def contents(self, encoded: Encoded) -> Contents:
        held_out = torch.from_numpy(self.held_out.joined())
        tensors = {"train": self.train, "facts": self.facts, "held_out": held_out, "features": self.features}
        tensors |= {f"encoded.{name}": tensor for name, tensor in encoded._asdict().items()}
        return Contents(
            {"entities": self.entities.to_table(), "relations": self.relations.to_table()},
            {name: tensor.detach() for name, tensor in tensors.items() if tensor is not None},
            {"split": self.split},
        )

    @classmethod
    def restored(cls, saved: Saved, dim: int | None, device: torch.device) -> tuple[Self, Encoded]:
        """The inverse of `contents`."""
        entities, relations = (Vocabulary.from_table(saved.table(name)) for name in ("entities", "relations"))
        signatures = relations.signatures
        if signatures is not None and not np.isin(signatures, range(-1, len(entities.types))).all():
            raise saved.damaged("a relation takes a type that no entity has")
        count, bounds = len(entities), (len(entities), len(relations), len(entities))
        record = cls(
            entities,
            relations,
            saved.ids("train", bounds),
            saved.ids("facts", bounds),
            saved.tensor("features", count, None) if "features" in saved else None,
            str(saved.facts["split"]),
            HeldOut.of(saved.ids("held_out", bounds, low=-1).numpy()),
        )
        return record, Encoded(
            saved.tensor("encoded.entities", count, dim).to(device),
            saved.tensor("encoded.relations", 2 * len(relations), dim).to(device),
            saved.tensor("encoded.bias", count).to(device) if "encoded.bias" in saved else None,
        )

    def end_id(self, name: Any, relation: int, end: int) -> int:
        """A head (0) or tail (1). A name that several types share means the type that the relation takes."""
        return self.entities.id(name, type=self.answer_type(relation + (1 - end) * len(self.relations)))

    def answer_type(self, relations: ArrayLike) -> str | None:
        """The type of the answers to these relations, in which r + R asks for heads, if there is only one."""
        if self.relations.signatures is None:
            return None
        types = np.unique(self.relations.signatures[:, ::-1].T.ravel()[np.asarray(relations)])
        return self.entities.types[types[0]] if len(types) == 1 and types[0] >= 0 else None
