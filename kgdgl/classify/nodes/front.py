"""NodeClassifier."""

from typing import Any, Self

from kgdgl.classify.nodes.predictor import NodePredictor
from kgdgl.classify.options import INHERITED, NodeClassifierOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.front import Front, forwarded
from kgdgl.fitting.job import Job
from kgdgl.training.run import Destination


class NodeClassifier(Front[NodeClassifierOptions, NodePredictor]):
    """Gives each entity a class. The keywords are the fields of `NodeClassifierOptions`."""

    job = Job(
        kind="node-classifier",
        title="NodeClassifier",
        options=NodeClassifierOptions,
        monitored="expected accuracy",
        headline="accuracy",
        inherited=INHERITED,
        restore=NodePredictor.restored,
    )

    def fit(
        self,
        triples: Any,
        labels: Any = None,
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
        callbacks: Any = None,
        tensorboard: Any = None,
    ) -> Self:
        """Train on a graph and a table of entities and classes; `valid` and `test` are such tables too.

        A DGL graph may bring its own labels, masks and features.
        """
        from kgdgl.classify.nodes.data import NodeData
        from kgdgl.classify.nodes.fitting import train

        def read(options: NodeClassifierOptions, earlier: NodePredictor | None) -> NodeData:
            extras = {"types": types, "features": features, "names": names}
            like = earlier.record if earlier else None
            return NodeData.read(triples, labels, valid, test, options=options, like=like, **extras)

        return self._fit(read, train, Destination(out, resume, overwrite, callbacks, tensorboard), init_from)

    predict = forwarded(NodePredictor.predict)
    evaluate = forwarded(NodePredictor.evaluate)

    @property
    def entities(self) -> Vocabulary:
        return self._trained().record.entities

    @property
    def relations(self) -> Vocabulary:
        return self._trained().record.relations

    @property
    def classes(self) -> Vocabulary:
        return self._trained().record.classes
