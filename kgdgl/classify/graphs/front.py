"""GraphClassifier."""

import copy
from typing import Any, Self

from kgdgl.answers.held_out import checked_split, missing_part
from kgdgl.classify.graphs.data import GraphData, GraphSchema
from kgdgl.classify.graphs.predictor import GraphPredictor
from kgdgl.classify.options import INHERITED, GraphClassifierOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.front import Front, forwarded
from kgdgl.fitting.job import Job
from kgdgl.training.run import Destination


class GraphClassifier(Front[GraphClassifierOptions, GraphPredictor]):
    """Gives each graph a class. The keywords are the fields of `GraphClassifierOptions`."""

    job = Job(
        kind="graph-classifier",
        title="GraphClassifier",
        options=GraphClassifierOptions,
        monitored="expected accuracy",
        headline="accuracy",
        inherited=(*INHERITED, "readout", "members"),
        restore=GraphPredictor.restored,
    )

    def fit(
        self,
        graphs: Any,
        labels: Any = None,
        *,
        out: Any = None,
        resume: bool = False,
        overwrite: bool = False,
        init_from: Any = None,
        callbacks: Any = None,
        tensorboard: Any = None,
    ) -> Self:
        """Train on a folder in TU format, or on a list of DGL graphs with a label for each.

        With `folds`, the metrics come from cross-validation, and the model is then trained on all folds.
        """
        from kgdgl.classify.graphs.fitting import train

        destination = Destination(out, resume, overwrite, callbacks, tensorboard)
        return self._fit(lambda *_: GraphData.read(graphs, labels), train, destination, init_from)

    predict = forwarded(GraphPredictor.predict)

    def evaluate(self, test: Any = None, labels: Any = None, *, split: str | None = None) -> dict[str, Any]:
        """Accuracy on labelled graphs; without any, the figures measured in training on a `split`."""
        split = checked_split(split, test)
        if test is not None:
            return self._ask(lambda model: model.evaluate(test, labels))
        for metrics in self.metrics, self._trained().valid:
            if split in (None, metrics.get("split")):
                return copy.deepcopy(metrics)
        raise missing_part(str(split))

    @property
    def schema(self) -> GraphSchema:
        return self._trained().schema

    @property
    def relations(self) -> Vocabulary:
        return self.schema.relations

    @property
    def classes(self) -> Vocabulary:
        return self.schema.classes
