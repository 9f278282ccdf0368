"""Classifying whole graphs."""

import dataclasses
import logging
import math
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch

from kgdgl.classify.classifier import SAMPLE_ANSWERS, Classifier, majority_of
from kgdgl.classify.graphs.data import GraphData, GraphSchema
from kgdgl.classify.graphs.model import GraphModel
from kgdgl.classify.metrics import Tally
from kgdgl.classify.options import GraphClassifierOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.fitting.task import UNTRAINED
from kgdgl.sampling.graph_batches import GraphSet
from kgdgl.store.model import Contents, Saved
from kgdgl.training.memory import Need
from kgdgl.training.run import Destination

if TYPE_CHECKING:
    from kgdgl.classify.graphs.objective import GraphSplit
    from kgdgl.training.objective import Objective
    from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")
_NODES_PER_STEP = 10_000
_FEW_NODES = 50_000
# With little data, several narrow networks do better than one wide one.
_FEW_GRAPHS, _MANY_GRAPHS = {"dim": 16, "members": 4, "lr": 0.02}, {"dim": 64, "members": 1, "lr": 0.005}


class GraphClassifier(Classifier[GraphClassifierOptions, GraphData, GraphModel]):
    """Gives each graph a class. The keywords are the fields of `GraphClassifierOptions`."""

    kind = "graph-classifier"
    subject = "graph"
    options_type = GraphClassifierOptions
    inherited = (*Classifier.inherited, "readout", "members")

    schema: GraphSchema = UNTRAINED

    def fit(
        self,
        graphs: Any,
        labels: Any = None,
        *,
        out: Any = None,
        resume: bool = False,
        overwrite: bool = False,
        init_from: Any = None,
    ) -> Self:
        """Train on a folder in TU format, or on a list of DGL graphs with a label for each.

        With `folds`, the metrics come from cross-validation, and the model is then trained on all folds.
        """
        return self._fit(
            lambda _: GraphData.read(graphs, labels), Destination(out, resume, overwrite), init_from
        )

    def evaluate(self, test: Any = None, labels: Any = None) -> dict[str, Any]:
        """Accuracy on labelled graphs; without any, the figures measured in training."""
        self._ready()
        if test is None:
            return dict(self.metrics)
        data = GraphData.read(test, labels, like=self.schema)
        truth = _labels_of(data)
        known = truth >= 0
        if copies := np.isin(data.digests, self._taught).sum():
            log.warning("%d test graphs are training graphs too, which flatters the figures.", copies)
        predicted = self._probabilities(data, np.arange(len(truth))).argmax(1).numpy()
        return self._tally(truth[known], predicted[known], int((~known).sum())).metrics("test")

    def predict(self, graphs: Any) -> pd.DataFrame:
        """The likeliest class of each graph in a TU folder, or a list of DGL graphs."""
        self._ready()
        data = GraphData.read(graphs, like=self.schema)
        return self._predictions(data, np.arange(len(data.names)))

    def breakdown(self) -> pd.DataFrame:
        self._ready()
        return self._by_class(self._held_out)

    def sample_answers(self) -> pd.DataFrame:
        self._ready()
        return self._samples.copy()

    def _predictions(self, data: GraphData, ids: np.ndarray) -> pd.DataFrame:
        probabilities, labels = self._probabilities(data, ids).max(1)
        return self._answers(data.names, ids, labels, probabilities)

    def _probabilities(self, data: GraphData, ids: np.ndarray) -> torch.Tensor:
        return self.module.probabilities(self._graphs(data), torch.tensor(ids, device=self.device)).cpu()

    def _graphs(self, data: GraphData) -> GraphSet:
        arrays = data.node_offsets, data.edge_offsets, data.triples, data.features
        nodes, edges, triples, features = (torch.as_tensor(array, device=self.device) for array in arrays)
        return GraphSet(nodes, edges, triples, features, len(self.relations))

    def _split(self, data: GraphData, options: GraphClassifierOptions) -> "GraphSplit":
        from kgdgl.classify.graphs.cross_validation import split_of

        no_test = np.zeros(len(data.names), bool) if options.folds else None
        return split_of(self._graphs(data), _labels_of(data), options, no_test, data.taught)

    def _adopt(self, data: GraphData, options: GraphClassifierOptions) -> GraphClassifierOptions:
        self.schema, self.classes, self.relations = data.schema, data.schema.classes, data.schema.relations
        train = self._split(data, options).train.cpu().numpy()
        if len(self.classes) < 2:
            raise InputError("All the graphs have one class. Give two or more.")
        self._majority = majority_of(_labels_of(data)[train])
        # A graph with a twin among the held-out ones may be held out again.
        self._taught = np.setdiff1d(data.digests[train], np.delete(data.digests, train))
        nodes, graphs = len(data.features), len(data.names)
        options = options.filled(**(_FEW_GRAPHS if nodes <= _FEW_NODES else _MANY_GRAPHS))
        options = options.filled(batch_size=min(graphs, max(32, _NODES_PER_STEP * graphs // nodes)))
        assert options.batch_size
        return options.filled(epochs=max(20, math.ceil(150 / math.ceil(len(train) / options.batch_size))))

    def _memory(self, data: GraphData, options: GraphClassifierOptions) -> list[Need]:
        assert options.batch_size and options.members and options.dim
        nodes = np.sort(np.diff(data.node_offsets))[-options.batch_size :].sum()
        depth = options.members * (1 + options.layers)
        return [
            Need("a step", 32 * depth * options.dim * float(nodes), "a smaller --batch-size or --dim"),
            Need("the layers", 64 * depth * options.dim**2, "a smaller --dim"),
        ]

    def _tune(
        self, data: GraphData, options: GraphClassifierOptions, trials: "Trials"
    ) -> GraphClassifierOptions:
        """Cross-validation chooses nothing; it runs here because its folds are trials."""
        from kgdgl.classify.graphs.cross_validation import cross_validated

        if options.folds:
            labelled = self._graphs(data), _labels_of(data), len(self.classes)
            self._held_out, self._fold_figures = cross_validated(*labelled, options, trials)
        return options

    def _build(self, options: GraphClassifierOptions) -> GraphModel:
        features = len(self.schema.node_labels) + self.schema.attributes
        return GraphModel(features, len(self.relations), len(self.classes), options)

    def _row_names(self) -> dict[str, Any]:
        members = (self._named_rows(f"members.{number}.") for number in range(self.options.members or 1))
        return {name: names for member in members for name, names in member.items()}

    def _unseen(self, data: GraphData) -> tuple[GraphData, None]:
        return dataclasses.replace(data, taught=np.isin(data.digests, self._taught)), None

    def _objective(
        self, data: "GraphData | GraphSplit", module: GraphModel, options: GraphClassifierOptions
    ) -> "Objective":
        from kgdgl.classify.graphs.objective import GraphObjective

        return GraphObjective(
            module, self._split(data, options) if isinstance(data, GraphData) else data, options
        )

    def _measure(self, data: GraphData) -> dict[str, Any]:
        split = self._split(data, self.options)
        name, part = ("test", split.test) if len(split.test) else ("validation", split.valid)
        ids = part.cpu().numpy()
        shown = ids if len(ids) else np.arange(len(data.names))
        self._samples = self._predictions(data, shown[:SAMPLE_ANSWERS])
        if self.options.folds:
            return self._held_out.metrics("cross-validation") | self._fold_figures
        predicted = self._probabilities(data, ids).argmax(1).numpy() if len(ids) else ids
        self._held_out = self._tally(_labels_of(data)[ids], predicted)
        return self._held_out.metrics(name)

    def _contents(self) -> Contents:
        names = {
            name: getattr(self.schema, name).to_table() for name in ("node_labels", "relations", "classes")
        }
        samples = self._samples.to_dict("list")
        facts = {"majority": self._majority, "attributes": self.schema.attributes, "samples": samples}
        tensors = {"tally": torch.tensor(self._held_out.counts), "taught": torch.tensor(self._taught)}
        return Contents(names, tensors, facts)

    def _restore(self, saved: Saved) -> None:
        self._restore_names(saved)
        node_labels = Vocabulary.from_table(saved.table("node_labels"))
        self.schema = GraphSchema(node_labels, self.relations, self.classes, int(saved.facts["attributes"]))
        self._held_out = Tally(saved.tensor("tally", 4, len(self.classes), dtype=torch.int64).numpy())
        self._taught = saved.tensor("taught", None, dtype=torch.int64).numpy()
        self._samples = pd.DataFrame(saved.facts["samples"])


def _labels_of(data: GraphData) -> np.ndarray:
    if data.labels is None:
        raise InputError("The graphs have no classes. Give labels, or add a file NAME_graph_labels.txt.")
    return data.labels
