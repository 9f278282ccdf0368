"""Classifying the entities of a graph, by name."""

import logging
import math
import os
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.naming import checked_rule
from kgdgl.classify.classifier import SAMPLE_ANSWERS, Classifier, majority_of
from kgdgl.classify.metrics import Tally
from kgdgl.classify.nodes.model import NodeModel
from kgdgl.classify.options import NodeClassifierOptions
from kgdgl.data.splits import HeldOut, reported
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.task import UNTRAINED
from kgdgl.fitting.warm_start import unseen
from kgdgl.graph.index import GraphIndex
from kgdgl.sampling.limits import check_field
from kgdgl.store.model import Contents, Saved
from kgdgl.training.encoder_options import WHOLE_GRAPH
from kgdgl.training.memory import Need
from kgdgl.training.run import Destination

if TYPE_CHECKING:
    from kgdgl.classify.nodes.data import NodeData
    from kgdgl.training.objective import Objective

log = logging.getLogger("kgdgl")
_WHOLE_GRAPH_VALUES = 2**25  # (entities + triples) × dim, up to which a step takes every neighbour
_SAMPLED_FIELD = 256  # about how many entities a sampled label sees, over all layers


class NodeClassifier(Classifier[NodeClassifierOptions, "NodeData", NodeModel]):
    """Gives each entity a class. The keywords are the fields of `NodeClassifierOptions`."""

    kind = "node-classifier"
    subject = "entity"
    options_type = NodeClassifierOptions

    entities: Vocabulary = UNTRAINED

    def fit(
        self,
        triples: Any,
        labels: Any,
        valid: Any = None,
        test: Any = None,
        *,
        types: Any = None,
        features: Any = None,
        names: Any = None,
        out: Any = None,
        resume: bool = False,
        overwrite: bool = False,
        init_from: Any = None,
    ) -> Self:
        """Train on a graph and a table of entities and classes; `valid` and `test` are such tables too."""
        from kgdgl.classify.nodes.data import NodeData

        def read(options: NodeClassifierOptions) -> NodeData:
            extras = {"types": types, "features": features, "names": names}
            return NodeData.read(triples, labels, valid, test, options=options, **extras)

        return self._fit(read, Destination(out, resume, overwrite), init_from)

    def evaluate(self, test: Any = None) -> dict[str, Any]:
        """Accuracy on a table of labels, or on the part held out in training."""
        from kgdgl.classify.nodes.data import read_labels

        self._ready()
        if test is None:
            return self._judged(self._held_out).metrics(self._split)
        part = read_labels(test, self.entities, self.classes, self.options)
        return self._judged(part.beyond(self._train, "test labels")).metrics("test")

    def predict(self, entities: Any = None, *, unknown: str = "error") -> pd.DataFrame:
        """The likeliest class of each entity: one name, a list, a file or frame of names, or else all.

        An unknown name raises, is left out ("skip"), or gets the majority class ("popular").
        """
        from kgdgl.data.queries import read_names

        self._ready()
        checked_rule(unknown)
        if entities is None:
            return self._predictions(np.arange(len(self.entities)))
        if isinstance(entities, np.ndarray | pd.Series | pd.Index):
            entities = entities.tolist()
        elif self._is_one_name(entities):
            entities = [entities]
        lookup = read_names(entities, self.entities, "entity", self.options)
        ids = lookup.under(unknown)[:, 0]
        known, strangers = self._predictions(ids[ids >= 0]), lookup.frame()[ids < 0]
        if len(strangers):
            log.warning("%d of the entities are unknown.", len(strangers))
        if unknown != "popular" or not len(strangers):
            return known
        share = float(np.mean(self._train[:, 1] == self._majority))
        guesses = strangers.assign(label=self.classes.names[self._majority].as_py(), probability=share)
        return pd.concat([known.set_axis(np.flatnonzero(ids >= 0)), guesses]).sort_index()

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        """The entities, and the vectors that the last linear layer reads."""
        self._ready()
        return self.entities.frame(), self.module.encode(*self._graph()).cpu().numpy()

    def breakdown(self) -> pd.DataFrame:
        self._ready()
        return self._by_class(self._judged(self._held_out))

    def sample_answers(self) -> pd.DataFrame:
        self._ready()
        rows = self._held_out.rows if len(self._held_out.rows) else self._train
        return self._predictions(rows[:SAMPLE_ANSWERS, 0])

    def _is_one_name(self, given: Any) -> bool:
        """A text is a name unless only a file has it; a pair is a type and a name."""
        if isinstance(given, str):
            return self.entities.has_any([given]) or not os.path.isfile(given)  # noqa: PTH113
        if isinstance(given, tuple):
            return len(given) == 2 and given[0] in self.entities.types
        return isinstance(given, int | np.integer)

    def _predictions(self, ids: np.ndarray) -> pd.DataFrame:
        rows = torch.tensor(ids, dtype=torch.int64)
        return self._answers(self.entities, ids, self._labels[rows], self._probabilities[rows])

    def _judged(self, part: HeldOut) -> Tally:
        return self._tally(part.rows[:, 1], self._labels.numpy()[part.rows[:, 0]], len(part.unknown))

    def _adopt(self, data: "NodeData", options: NodeClassifierOptions) -> NodeClassifierOptions:
        self.entities, self.relations, self.classes = data.kg.entities, data.kg.relations, data.classes
        self._triples = torch.as_tensor(data.kg.triples)
        self._features = None if data.features is None else torch.as_tensor(data.features)
        self._train, self._majority = data.train, majority_of(data.train[:, 1])
        self._split, self._held_out = reported(data.valid, data.test)
        return _filled(options, len(self.entities) + len(self._triples), len(data.train))

    def _memory(self, data: "NodeData", options: NodeClassifierOptions) -> list[Need]:
        assert options.neighbors and options.batch_size and options.dim
        table, row = 4 * len(self.entities) * options.dim, 4 * options.dim
        field = min(options.batch_size, len(data.train)) * options.neighbors**options.layers
        seen = len(self.entities) if options.neighbors == WHOLE_GRAPH else min(len(self.entities), field)
        return [
            Need("the entity vectors", 4 * table + 256 * len(self.entities), "a smaller --dim"),
            Need("the graph's index", 64 * len(self._triples), "fewer triples"),
            Need(
                "a step", 8 * (1 + options.layers) * seen * row, "fewer --neighbors or a smaller --batch-size"
            ),
            Need("the layers", 64 * options.layers * options.dim**2, "a smaller --dim"),
        ]

    def _build(self, options: NodeClassifierOptions) -> NodeModel:
        features = 0 if self._features is None else self._features.shape[1]
        return NodeModel(len(self.entities), len(self.relations), len(self.classes), features, options)

    def _row_names(self) -> dict[str, Any]:
        return {"entities.weight": self.entities, **self._named_rows()}

    def _unseen(self, data: "NodeData") -> tuple["NodeData", torch.Tensor]:
        return unseen(
            data, self._train, self._learnt, [(self.entities, data.kg.entities), (self.classes, data.classes)]
        )

    def _objective(self, data: "NodeData", module: NodeModel, options: NodeClassifierOptions) -> "Objective":
        from kgdgl.classify.nodes.objective import NodeObjective

        parts = (torch.tensor(rows, device=self.device).long() for rows in (data.train, data.valid.rows))
        return NodeObjective(module, *self._graph(), next(parts), next(parts), options)

    def _graph(self) -> tuple[GraphIndex, Tensor | None]:
        index = GraphIndex.from_triples(
            self._triples.to(self.device), len(self.entities), len(self.relations)
        )
        return index, None if self._features is None else self._features.to(self.device)

    def _refresh(self) -> None:
        self._probabilities, self._labels = (best.cpu() for best in self.module.classify(*self._graph()))

    def _measure(self, data: "NodeData") -> dict[str, Any]:
        return self.evaluate()

    def _contents(self) -> Contents:
        names = {name: getattr(self, name).to_table() for name in ("entities", "relations", "classes")}
        tensors = {
            "triples": self._triples,
            "train": torch.tensor(self._train),
            "held_out": torch.tensor(self._held_out.joined()),
            "labels": self._labels,
            "probabilities": self._probabilities,
            **({} if self._features is None else {"features": self._features}),
        }
        return Contents(names, tensors, {"majority": self._majority, "split": self._split})

    def _restore(self, saved: Saved) -> None:
        self._restore_names(saved)
        self.entities = Vocabulary.from_table(saved.table("entities"))
        count, classes = len(self.entities), len(self.classes)
        self._triples = saved.tensor("triples", None, 3, dtype=torch.int32)  # checked if it is ever indexed
        self._features = saved.tensor("features", count, None) if "features" in saved else None
        self._train = saved.ids("train", (count, classes)).numpy()
        self._held_out = HeldOut.of(saved.ids("held_out", (count, classes), low=-1).numpy())
        self._labels = saved.ids("labels", classes).view(count)
        self._probabilities, self._split = saved.tensor("probabilities", count), str(saved.facts["split"])


def _filled(options: NodeClassifierOptions, size: int, labels: int) -> NodeClassifierOptions:
    """size: entities plus triples."""
    options = options.filled(dim=32, lr=0.01)
    assert options.dim
    sampled = max(2, min(32, round(_SAMPLED_FIELD ** (1 / max(1, options.layers)))))
    options = options.filled(neighbors=WHOLE_GRAPH if size * options.dim <= _WHOLE_GRAPH_VALUES else sampled)
    options = options.filled(batch_size=labels if options.neighbors == WHOLE_GRAPH else 512)
    assert options.neighbors and options.batch_size
    if options.neighbors != WHOLE_GRAPH and options.layers:
        check_field(options.neighbors, options.layers)
        log.info("Training on sampled neighbourhoods of %d messages an entity.", options.neighbors)
    steps = 100 if options.neighbors == WHOLE_GRAPH else 400
    return options.filled(epochs=max(3, math.ceil(steps / math.ceil(labels / options.batch_size))))
