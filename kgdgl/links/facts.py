"""What a link predictor keeps of its data, so that it answers without the training files."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import torch
from numpy.typing import ArrayLike

from kgdgl.answers.held_out import saved_parts
from kgdgl.data.splits import HeldOut, reported
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.links.graph import LinkGraph
from kgdgl.store.saved import Contents, Saved

if TYPE_CHECKING:
    from kgdgl.links.data import LinkData


@dataclass(frozen=True, eq=False)
class LinkFacts:
    """train: the graph that metrics are measured on; withheld: what our own split took out of it, [n, 3].

    known: the facts of every part, a user's own validation and test facts too.
    valid, test: the parts that metrics are measured on.
    """

    entities: Vocabulary
    relations: Vocabulary
    train: LinkGraph
    withheld: np.ndarray
    known: LinkGraph
    valid: HeldOut
    test: HeldOut

    @classmethod
    def of(cls, data: "LinkData", device: torch.device) -> Self:
        sizes = len(data.entities), len(data.relations)
        train, known = (
            LinkGraph(torch.from_numpy(rows), *sizes, device) for rows in (data.train, data.known)
        )
        return cls(data.entities, data.relations, train, data.withheld, known, data.valid, data.test)

    @property
    def held_out(self) -> HeldOut:
        """The part that a run reports on."""
        return reported(self.valid, self.test)[1]

    @cached_property
    def graph(self) -> LinkGraph:
        """The graph that answers rest on: all of the training source."""
        everything = len(self.train.triples) + len(self.withheld) == len(self.known.triples)
        return self.known if everything and len(self.withheld) else self.train.joined(self.withheld)

    def contents(self) -> Contents:
        arrays = {"withheld": self.withheld, "valid": self.valid.joined(), "test": self.test.joined()}
        tensors = {name: torch.from_numpy(rows) for name, rows in arrays.items()}
        return Contents(
            {"entities": self.entities.to_table(), "relations": self.relations.to_table()},
            {"train": self.train.triples, "facts": self.known.triples, **tensors},
        )

    @classmethod
    def restored(cls, saved: Saved, device: torch.device) -> Self:
        """The inverse of `contents`."""
        entities, relations = (Vocabulary.from_table(saved.table(name)) for name in ("entities", "relations"))
        signatures = relations.signatures
        if signatures is not None and not np.isin(signatures, range(-1, len(entities.types))).all():
            raise saved.damaged("a relation takes a type that no entity has")
        bounds = len(entities), len(relations), len(entities)
        train, known = (
            LinkGraph(saved.ids(name, bounds).int(), *bounds[:2], device) for name in ("train", "facts")
        )
        withheld = saved.ids("withheld", bounds) if "withheld" in saved else train.triples[:0]
        return cls(entities, relations, train, withheld.numpy(), known, *saved_parts(saved, bounds))

    def directed(self, triples: np.ndarray, direction: str) -> np.ndarray:
        """The subject, the relation or its inverse, and the answer of queries for the tails or the heads."""
        if direction not in ("tail", "head"):
            raise InputError(f"The direction must be tail or head, not {direction!r}.")
        return triples if direction == "tail" else triples[:, ::-1] + np.array([0, len(self.relations), 0])

    def answer_types(self, relations: ArrayLike) -> np.ndarray:
        """The type id of each relation's answers, or -1 if it takes several. r + R asks for heads."""
        signatures, relations = self.relations.signatures, np.asarray(relations)
        return (
            np.full(relations.shape, -1) if signatures is None else signatures[:, ::-1].T.ravel()[relations]
        )

    def answer_type(self, relations: ArrayLike) -> str | None:
        """The type of the answers to all these relations, if there is only one."""
        types = np.unique(self.answer_types(relations))
        return self.entities.types[types[0]] if len(types) == 1 and types[0] >= 0 else None

    def end_id(self, name: Any, relation: int, end: int) -> int:
        """A head (0) or tail (1). A name that several types share means the type that the relation takes."""
        found = self.entities.id(name, type=self.answer_type(relation + (1 - end) * len(self.relations)))
        if self.mistyped(np.array([[found, relation, found]]))[0, end]:
            raise InputError(self.type_problem(found, relation, end))
        return found

    def mistyped(self, triples: np.ndarray) -> np.ndarray:
        """For each head and tail of `triples` [n, 3], whether its relation takes another type there.

        A negative id has no type to be wrong.
        """
        signatures, ends = self.relations.signatures, triples[:, ::2]
        if signatures is None or self.entities.type_ids is None:
            return np.zeros(ends.shape, bool)
        wanted, named = signatures[triples[:, 1]], (ends >= 0) & (triples[:, 1:2] >= 0)
        return named & (wanted >= 0) & (self.entities.type_ids[ends.clip(0)] != wanted)

    def type_problem(self, entity: int, relation: int, end: int) -> str:
        name, kind = self.entities.names_of(entity).item(), self.relations.names_of(relation).item()
        wanted = self.answer_type(relation + (1 - end) * len(self.relations))
        return (
            f"{name!r} is of type {self.entities.type_of(entity)}, and the {('head', 'tail')[end]} of "
            f"{kind!r} is always of type {wanted}. Check the name, and which end is which."
        )
