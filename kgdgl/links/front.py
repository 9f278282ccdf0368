"""CompGCN for link prediction, by name."""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.naming import candidate_ids, checked_k, checked_rule, sample_queries
from kgdgl.answers.similarity import similar_entities
from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.fitting.task import UNTRAINED, Task
from kgdgl.fitting.warm_start import unseen
from kgdgl.graph.index import GraphIndex
from kgdgl.links.answers import LinkAnswers
from kgdgl.links.defaults import GraphSize, filled, memory_needs
from kgdgl.links.frames import Predictions, read_asked, triple_frame
from kgdgl.links.metrics import Ranked, bounded, ranked, ranked_against
from kgdgl.links.model.tables import LinkPredictor
from kgdgl.links.options import LinkOptions
from kgdgl.links.queries import Queries
from kgdgl.links.record import LinkRecord
from kgdgl.links.tuning import tuned
from kgdgl.store.model import Contents, Saved
from kgdgl.tables.spelling import qualified
from kgdgl.training.memory import Need
from kgdgl.training.run import Destination

if TYPE_CHECKING:
    from kgdgl.links.data import LinkData
    from kgdgl.training.objective import Objective
    from kgdgl.training.trials import Trials

# Multiplications that a validation, and the test after training, may take before they use a sample.
_VALIDATION_PRODUCTS, _TEST_PRODUCTS = 1e11, 1e12


class CompGCN(Task[LinkOptions, "LinkData", LinkPredictor]):
    """Predicts the missing head or tail of a triple. The keywords are the fields of `LinkOptions`."""

    kind = "compgcn"
    options_type = LinkOptions
    validation_metric = "mrr"
    inherited = (
        "dim",
        "input_dim",
        "layers",
        "composition",
        "decoder",
        "bases",
        "residual",
        "filters",
        "kernel_size",
        "regularization",
        "layer_start",
    )
    _record: LinkRecord = UNTRAINED

    @property
    def entities(self) -> Vocabulary:
        """The names of the entities, by id."""
        return self._record.entities

    @property
    def relations(self) -> Vocabulary:
        """The names of the relations, by id."""
        return self._record.relations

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
    ) -> Self:
        """Train on a file, folder, DataFrame, KnowledgeGraph or DGL graph; save to `out`, if given."""
        from kgdgl.links.data import LinkData

        def read(options: LinkOptions) -> LinkData:
            return LinkData.read(
                triples, valid, test, types=types, features=features, names=names, options=options
            )

        return self._fit(read, Destination(out, resume, overwrite), init_from)

    @torch.no_grad()
    def evaluate(
        self, test: Any = None, *, candidates: Any = None, type: str | None = None, negatives: Any = None
    ) -> dict[str, Any]:
        """Filtered metrics on `test` or the part held out in training, or against supplied `negatives`."""
        from kgdgl.links.data import read_test_triples
        from kgdgl.links.supplied_negatives import read_negatives

        answers = self._answers()
        if negatives is not None:
            if any(value is not None for value in (test, candidates, type)):
                raise InputError(
                    "Supplied negatives bring their own test triples and candidates. Give them alone."
                )
            supplied = read_negatives(negatives, self.entities, self.relations, self.options)
            return {"split": "supplied negatives", **ranked_against(answers, *supplied).metrics()}
        part, train = self._record.held_out, self._record.train.numpy()
        if test is not None:
            part = read_test_triples(test, self.entities, self.relations, train, self.options)
        kinds = part.rows[:, 1]
        allowed = self._candidates(
            candidates, type, self._record.answer_type([kinds, kinds + len(self.relations)])
        )
        if test is None:
            return self._held_out_metrics(allowed)[0]
        return self._metrics("test", part, ranked(answers, part, allowed, torch.tensor(part.rows)))

    def predict(
        self,
        head: Any = None,
        relation: Any = None,
        tail: Any = None,
        k: int = 10,
        *,
        queries: Any = None,
        candidates: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> pd.DataFrame:
        """The best `k` tails for a head, or heads for a tail; or the same for each row of `queries`."""
        if queries is None and (relation is None or (head is None) == (tail is None)):
            raise InputError("Give a relation and either a head or a tail, or else queries.")
        if queries is not None and any(name is not None for name in (head, relation, tail)):
            raise InputError("Give queries, or else a relation and a head or a tail, but not both.")
        if queries is None and checked_rule(unknown) != "error":
            cells = ["?" if name is None else qualified(name) for name in (head, relation, tail)]
            queries = pd.DataFrame([cells], columns=["head", "relation", "tail"])
        if queries is not None:
            batches = self.predict_batches(
                queries, k, candidates=candidates, type=type, include_known=include_known, unknown=unknown
            )
            return pd.concat(batches, ignore_index=True)
        self._ready()
        kind, end = self.relations.id(relation, "relation"), int(head is None)
        asked = np.array(
            [[self._record.end_id((head, tail)[end], kind, end), kind + end * len(self.relations)]]
        )
        usual = self._record.answer_type(asked[:, 1])
        return self._predictions(k, candidates, type, include_known, usual).frame(asked)

    def predict_batches(
        self,
        queries: Any,
        k: int = 10,
        *,
        candidates: Any = None,
        type: str | None = None,
        include_known: bool = False,
        unknown: str = "error",
    ) -> Iterator[pd.DataFrame]:
        """`predict` for triples with "?" as the head or the tail, in frames of bounded size."""
        asked, subjects = read_asked(queries, self._record, checked_rule(unknown), self.options)
        usual = self._record.answer_type(asked[:, 1])
        return self._predictions(k, candidates, type, include_known, usual).batches(asked, subjects)

    @torch.no_grad()
    def score(self, triples: Any) -> pd.DataFrame:
        """Each triple's score as the answer to (head, relation, ?), in the order given."""
        from kgdgl.data.queries import read_triples

        answers = self._answers()
        ids = read_triples(triples, self.entities, self.relations, self.options).required()
        heads, kinds, tails = torch.tensor(ids, device=self.device).unbind(1)
        return triple_frame(
            self._record,
            ids,
            {"score": answers.scores(Queries(heads, kinds), tails[:, None])[:, 0].cpu().numpy()},
        )

    def explain(self, head: Any, relation: Any, tail: Any, k: int = 10) -> pd.DataFrame:
        """The `k` training edges whose messages add most to a link's score."""
        from kgdgl.links.reasons import edge_contributions

        self._ready()
        if not self.options.layers:
            raise InputError(
                "This model has no graph layers, so no edge enters its scores. Train with --layers 1."
            )
        kind = self.relations.id(relation, "relation")
        triple = torch.tensor(
            [self._record.end_id(head, kind, 0), kind, self._record.end_id(tail, kind, 1)], device=self.device
        )
        edges, contributions = edge_contributions(self.module, self._index, triple)
        best, places = contributions.topk(min(checked_k(k), len(edges)))
        columns = {"contribution": best.cpu().numpy(), "rank": np.arange(1, len(best) + 1)}
        return triple_frame(self._record, self._record.train[edges[places].cpu()].numpy(), columns)

    def similar(
        self, entity: Any, k: int = 10, *, candidates: Any = None, type: str | None = None
    ) -> pd.DataFrame:
        """The `k` entities whose vectors are nearest to one's, by cosine."""
        vectors = self._answers().encoded.entities.detach()
        return similar_entities(vectors, self.entities, entity, k, candidates, type, self.options)

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        vectors = self._answers().encoded.entities.detach().cpu().numpy()
        vectors.flags.writeable = False  # queries read the same memory
        return self.entities.frame(), vectors

    @torch.no_grad()
    def breakdown(self) -> pd.DataFrame:
        self._ready()
        return self._held_out_ranks.by_relation(self.relations) if self._record.held_out else pd.DataFrame()

    def sample_answers(self) -> pd.DataFrame:
        predictions = self._predictions(5)
        facts = self._record.held_out.rows if len(self._record.held_out.rows) else self._record.train.numpy()
        return predictions.frame(facts[sample_queries(len(facts)), :2])

    def _adopt(self, data: "LinkData", options: LinkOptions) -> LinkOptions:
        self._record = LinkRecord.of(data)
        return filled(options, self._size)

    def _memory(self, data: "LinkData", options: LinkOptions) -> list[Need]:
        return memory_needs(options, self._size, self.device.type == "cpu")

    def _tune(self, data: "LinkData", options: LinkOptions, trials: "Trials") -> LinkOptions:
        return tuned(data, options, trials)

    def _build(self, options: LinkOptions) -> LinkPredictor:
        return LinkPredictor(len(self.entities), len(self.relations), self._record.features, options)

    def _row_names(self) -> dict[str, Any]:
        rows = {f"{name}.weight": self.entities for name in ("inputs", "own", "bias")}
        return rows | dict.fromkeys(
            ("relations.weight", "encoder.relations", "encoder.basis.coefficients"), self.relations
        )

    def _unseen(self, data: "LinkData") -> tuple["LinkData", torch.Tensor]:
        entities = self.entities, data.entities
        return unseen(
            data,
            self._record.train.numpy(),
            self._learnt,
            [entities, (self.relations, data.relations), entities],
        )

    def _objective(self, data: "LinkData", module: LinkPredictor, options: LinkOptions) -> "Objective":
        from kgdgl.links.objective import BinaryObjective, LinkProblem, SoftmaxObjective

        sample = bounded(
            HeldOut.of(data.valid.rows), self._products_per_query, _VALIDATION_PRODUCTS, options.seed
        )
        valid, sample_rows = (
            torch.tensor(rows, device=self.device) for rows in (data.valid.rows, sample.rows)
        )
        problem = LinkProblem(self._record.train.to(self.device), self._index, valid, sample_rows)
        return (BinaryObjective if options.loss == "binary" else SoftmaxObjective)(module, problem, options)

    def _refresh(self) -> None:
        self._encoded = self.module.infer(self._index)
        self.__dict__.pop("_held_out_ranks", None)

    def _measure(self, data: "LinkData") -> dict[str, Any]:
        if not self._record.held_out:
            return {"split": "none"}
        metrics, self._held_out_ranks = self._held_out_metrics(self._candidates(None, None))
        return metrics

    def _contents(self) -> Contents:
        return self._record.contents(self._encoded)

    def _restore(self, saved: Saved) -> None:
        self._record, self._encoded = LinkRecord.restored(saved, self.options.dim, self.device)

    @property
    def _size(self) -> GraphSize:
        return GraphSize(len(self.entities), len(self.relations), len(self._record.train))

    @property
    def _products_per_query(self) -> int:
        return len(self.entities) * (self.options.dim or 1)

    @functools.cached_property
    def _index(self) -> GraphIndex:
        return GraphIndex.from_triples(
            self._record.train.to(self.device), len(self.entities), len(self.relations)
        )

    @functools.cached_property
    def _held_out_ranks(self) -> Ranked:
        return self._held_out_metrics(self._candidates(None, None))[1]

    def _answers(self) -> LinkAnswers:
        self._ready()
        return LinkAnswers(self.module, self._encoded, self._record)

    def _candidates(self, candidates: Any, type: str | None, usual: str | None = None) -> Tensor:
        ids = candidate_ids(self.entities, candidates, type, "entity", self.options, usual)
        return torch.from_numpy(ids).to(self.device)

    def _held_out_metrics(self, candidates: Tensor) -> tuple[dict[str, Any], Ranked]:
        if not self._record.held_out:
            raise InputError(
                "This model was trained on everything, so give the facts to test it on: --test FILE."
            )
        part = bounded(self._record.held_out, self._products_per_query, _TEST_PRODUCTS, self.options.seed)
        ranks = ranked(self._answers(), part, candidates)
        sampled = (
            {"sampled_from": len(self._record.held_out)} if len(part) < len(self._record.held_out) else {}
        )
        return self._metrics(self._record.split, part, ranks) | sampled, ranks

    def _metrics(self, split: str, part: HeldOut, ranks: Ranked) -> dict[str, Any]:
        return {"split": split, **ranks.metrics(), "triples": len(part), "unknown": len(part.unknown)}

    def _predictions(
        self,
        k: int,
        candidates: Any = None,
        type: str | None = None,
        include_known: bool = False,
        usual: str | None = None,
    ) -> Predictions:
        answers, chosen = self._answers(), candidates is not None or type is not None
        return Predictions(
            answers, self._candidates(candidates, type, usual), checked_k(k), include_known, any_type=chosen
        )
