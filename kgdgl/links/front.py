"""kgdgl.CompGCN."""

from typing import Any, Self

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.front import Front, forwarded
from kgdgl.fitting.job import Job
from kgdgl.links.options import LinkOptions
from kgdgl.links.predictor import LinkPredictor
from kgdgl.training.run import Destination


class CompGCN(Front[LinkOptions, LinkPredictor]):
    """Predicts the missing head or tail of a triple. The keywords are the fields of `LinkOptions`."""

    job = Job(
        kind="compgcn",
        title="CompGCN",
        options=LinkOptions,
        monitored="mrr",
        headline="mrr",
        inherited=("dim", "input_dim", "frontier", "regularization", "layer_start"),
        format_1={"paths": 0, "layers": 1},
        restore=LinkPredictor.restored,
    )

    predict = forwarded(LinkPredictor.predict)
    predict_batches = forwarded(LinkPredictor.predict_batches)
    score = forwarded(LinkPredictor.score)
    explain = forwarded(LinkPredictor.explain)
    similar = forwarded(LinkPredictor.similar)
    evaluate = forwarded(LinkPredictor.evaluate)

    @property
    def entities(self) -> Vocabulary:
        """The names of the entities, by id."""
        return self._trained().state.facts.entities

    @property
    def relations(self) -> Vocabulary:
        """The names of the relations, by id."""
        return self._trained().state.facts.relations

    def with_facts(self, facts: Any) -> Self:
        """A model that shares these weights, with more triples in its graph. They may name new entities."""
        return self._beside(lambda predictor: predictor.on(facts=facts))

    def with_graph(self, graph: Any) -> Self:
        """A model that shares these weights, on another graph with the same relations."""
        return self._beside(lambda predictor: predictor.on(graph=graph))

    def fit(
        self,
        triples: Any,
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
        """Train on a file, folder, DataFrame, KnowledgeGraph or DGL graph; save to `out`, if given."""
        from kgdgl.links.data import LinkData
        from kgdgl.links.fitting import train

        def read(options: LinkOptions, earlier: LinkPredictor | None) -> LinkData:
            like = (earlier.state.facts.entities, earlier.state.facts.relations) if earlier else None
            files = {"types": types, "features": features, "names": names}
            return LinkData.read(triples, valid, test, **files, options=options, like=like)

        return self._fit(read, train, Destination(out, resume, overwrite, callbacks, tensorboard), init_from)
