"""KGCN and KGNN-LS as users hold them."""

from typing import Any, Self

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.fitting.front import Front, forwarded
from kgdgl.fitting.job import Job
from kgdgl.recommend.options import KGCNOptions, KGNNLSOptions, RecommenderOptions
from kgdgl.recommend.predictor.predictor import ItemPredictor
from kgdgl.training.run import Destination


class RecommenderFront(Front[RecommenderOptions, ItemPredictor]):
    """Recommends items to users, through a knowledge graph of the items."""

    def fit(
        self,
        interactions: Any,
        triples: Any = None,
        *,
        links: Any = None,
        items: Any = None,
        valid: Any = None,
        test: Any = None,
        types: Any = None,
        names: Any = None,
        features: Any = None,
        out: Any = None,
        resume: bool = False,
        overwrite: bool = False,
        init_from: Any = None,
        callbacks: Any = None,
        tensorboard: Any = None,
    ) -> Self:
        """Train on interactions and a graph, tables of `items`, or neither; save to `out`, if given."""
        from kgdgl.recommend.data.dataset import RecommendationData
        from kgdgl.recommend.fitting import train

        files = {"links": links, "items": items, "valid": valid, "test": test, "types": types, "names": names}

        def read(options: RecommenderOptions, earlier: ItemPredictor | None) -> RecommendationData:
            record = earlier.record if earlier else None
            return RecommendationData.read(
                interactions, triples, **files, features=features, options=options, earlier=record
            )

        return self._fit(read, train, Destination(out, resume, overwrite, callbacks, tensorboard), init_from)

    @property
    def users(self) -> Vocabulary:
        return self._trained().record.users

    @property
    def items(self) -> Vocabulary:
        return self._trained().record.items

    def with_items(self, items: Any) -> Self:
        """A model that serves exactly the items of today's catalogue, new ones too, without retraining."""
        return self._beside(lambda predictor: predictor.with_items(items))

    evaluate = forwarded(ItemPredictor.evaluate)
    recommend = forwarded(ItemPredictor.recommend)
    recommend_batches = forwarded(ItemPredictor.recommend_batches)
    score = forwarded(ItemPredictor.score)
    explain = forwarded(ItemPredictor.explain)
    similar = forwarded(ItemPredictor.similar)


def _job(kind: str, title: str, options: type[RecommenderOptions], layer: str) -> Job:
    return Job(
        kind=kind,
        title=title,
        options=options,
        monitored="ndcg@100",
        headline="ndcg@10",
        inherited=("architecture", "dim", "neighbors", "hops", layer),
        restore=ItemPredictor.restored,
        format_1={"split": "random"},
    )


class KGCN(RecommenderFront):
    """Knowledge Graph Convolutional Networks. The keywords are the fields of `KGCNOptions`."""

    job = _job("kgcn", "KGCN", KGCNOptions, "aggregator")


class KGNNLS(RecommenderFront):
    """Knowledge-aware GNNs with label smoothness. The keywords are the fields of `KGNNLSOptions`."""

    job = _job("kgnn-ls", "KGNNLS", KGNNLSOptions, "scoring")
