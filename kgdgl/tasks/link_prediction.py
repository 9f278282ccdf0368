"""CompGCN for link prediction, by name."""

import functools
import logging
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.graph.answers import Queries
from kgdgl.graph.index import GraphIndex
from kgdgl.models.link_predictor import Encoded, LinkPredictor
from kgdgl.options.links import LinkOptions
from kgdgl.store.model import Contents, Saved
from kgdgl.tasks.link_answers import LinkAnswers
from kgdgl.tasks.link_defaults import GraphSize, filled, memory_needs
from kgdgl.tasks.link_measures import Ranked, bounded, ranked, ranked_against
from kgdgl.tasks.link_tuning import tuned
from kgdgl.tasks.naming import candidate_ids, checked_k, checked_rule, details
from kgdgl.tasks.similarity import most_similar
from kgdgl.tasks.task import Task
from kgdgl.training.memory import Need
from kgdgl.training.run import Destination

if TYPE_CHECKING:
    from kgdgl.data.link_data import LinkData
    from kgdgl.training.objective import Objective
    from kgdgl.training.trials import Trials

log = logging.getLogger("kgdgl")
_ROWS_PER_BATCH = 100_000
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
    )

    entities: Vocabulary
    relations: Vocabulary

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
        from kgdgl.data.link_data import LinkData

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
        from kgdgl.data.link_data import read_test_triples
        from kgdgl.data.negatives import read_negatives

        answers = self._answers()
        if negatives is not None:
            if any(value is not None for value in (test, candidates, type)):
                raise InputError(
                    "Supplied negatives bring their own test triples and candidates. Give them alone."
                )
            supplied = read_negatives(negatives, self.entities, self.relations, self.options)
            return {
                "split": "supplied negatives",
                **ranked_against(answers, *supplied).metrics(answers.baseline.name),
            }
        allowed = self._candidates(candidates, type)
        if test is None:
            return self._held_out_metrics(allowed)[0]
        part = read_test_triples(test, self.entities, self.relations, self._train.numpy(), self.options)
        return self._metrics("test", part, ranked(answers, part, allowed, torch.tensor(part.rows)))

    @torch.no_grad()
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
            names = ["?" if name is None else name for name in (head, relation, tail)]
            cells = ["::".join(map(str, name)) if isinstance(name, tuple) else name for name in names]
            queries = pd.DataFrame([cells], columns=["head", "relation", "tail"])
        if queries is not None:
            batches = self.predict_batches(
                queries, k, candidates=candidates, type=type, include_known=include_known, unknown=unknown
            )
            return pd.concat(batches, ignore_index=True)
        self._ready()
        kind = self.relations.id(relation, "relation")
        subject = self._end_id(tail, kind, 1) if head is None else self._end_id(head, kind, 0)
        asked = np.array([[subject, kind + len(self.relations) * (head is None)]])
        return self._predictions(asked, None, checked_k(k), self._candidates(candidates, type), include_known)

    @torch.no_grad()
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
        from kgdgl.data.queries import ASKED, read_queries

        self._ready()
        lookup, allowed = (
            read_queries(queries, self.entities, self.relations, self.options),
            self._candidates(candidates, type),
        )
        heads, kinds, tails = (lookup.required() if checked_rule(unknown) == "error" else lookup.ids).T
        inverse, names = heads == ASKED, lookup.frame()
        asked = np.stack([np.where(inverse, tails, heads), kinds + len(self.relations) * inverse], axis=1)
        kept = (kinds >= 0) & ((asked[:, 0] >= 0) | (unknown == "popular"))
        if not kept.all():
            log.warning("Skipped %d queries with an unknown name.", (~kept).sum())
        asked, subjects = asked[kept], names["tail"].where(inverse, names["head"])[kept]
        step = 1 + _ROWS_PER_BATCH // min(checked_k(k), len(allowed))
        for first in range(0, max(len(asked), 1), step):
            rows = slice(first, first + step)
            yield self._predictions(asked[rows], subjects.iloc[rows].to_numpy(), k, allowed, include_known)

    @torch.no_grad()
    def score(self, triples: Any) -> pd.DataFrame:
        """Each triple's score as the answer to (head, relation, ?), in the order given."""
        from kgdgl.data.queries import read_triples

        answers = self._answers()
        ids = read_triples(triples, self.entities, self.relations, self.options).required()
        heads, kinds, tails = torch.tensor(ids, device=self.device).unbind(1)
        return self._frame(
            ids, {"score": answers.scores(Queries(heads, kinds), tails[:, None])[:, 0].cpu().numpy()}
        )

    def explain(self, head: Any, relation: Any, tail: Any, k: int = 10) -> pd.DataFrame:
        """The `k` training edges whose messages add most to a link's score."""
        from kgdgl.tasks.link_reasons import edge_contributions

        self._ready()
        if not self.options.layers:
            raise InputError(
                "This model has no graph layers, so no edge enters its scores. Train with --layers 1."
            )
        kind = self.relations.id(relation, "relation")
        triple = torch.tensor(
            [self._end_id(head, kind, 0), kind, self._end_id(tail, kind, 1)], device=self.device
        )
        edges, contributions = edge_contributions(self.module, self._index, triple)
        best, places = contributions.topk(min(checked_k(k), len(edges)))
        columns = {"contribution": best.cpu().numpy(), "rank": np.arange(1, len(best) + 1)}
        return self._frame(self._train[edges[places].cpu()].numpy(), columns)

    def similar(
        self, entity: Any, k: int = 10, *, candidates: Any = None, type: str | None = None
    ) -> pd.DataFrame:
        """The `k` entities whose vectors are nearest to one's, by cosine."""
        vectors = self._answers().encoded.entities.detach()
        allowed = candidate_ids(self.entities, candidates, type, "entity", self.options)
        return most_similar(vectors, self.entities, self.entities.id(entity), k, allowed)

    def embeddings(self) -> tuple[pd.DataFrame, np.ndarray]:
        vectors = self._answers().encoded.entities.detach().cpu().numpy()
        vectors.flags.writeable = False  # queries read the same memory
        return self.entities.frame(), vectors

    @torch.no_grad()
    def breakdown(self) -> pd.DataFrame:
        return self._held_out_ranks.by_relation(self.relations) if self._held_out else pd.DataFrame()

    @torch.no_grad()
    def sample_answers(self) -> pd.DataFrame:
        facts = self._held_out.rows if len(self._held_out.rows) else self._train.numpy()
        asked = facts[np.unique(np.linspace(0, len(facts) - 1, 6).astype(int)), :2]
        return self._predictions(asked, None, 5, self._candidates(None, None), include_known=False)

    def _adopt(self, data: "LinkData", options: LinkOptions) -> LinkOptions:
        self.entities, self.relations = data.entities, data.relations
        self._train, self._facts = torch.from_numpy(data.train), torch.from_numpy(data.known)
        self._features = None if data.features is None else _standardised(torch.from_numpy(data.features))
        self._split, self._held_out = ("test", data.test) if data.test else ("validation", data.valid)
        return filled(options, self._size)

    def _memory(self, data: "LinkData", options: LinkOptions) -> list[Need]:
        return memory_needs(options, self._size)

    def _tune(self, data: "LinkData", options: LinkOptions, trials: "Trials") -> LinkOptions:
        return tuned(data, options, trials)

    def _build(self, options: LinkOptions) -> LinkPredictor:
        return LinkPredictor(len(self.entities), len(self.relations), self._features, options)

    def _row_names(self) -> dict[str, Any]:
        rows = {f"{name}.weight": self.entities for name in ("inputs", "own", "bias")}
        return rows | dict.fromkeys(
            ("relations.weight", "encoder.relations", "encoder.basis.coefficients"), self.relations
        )

    def _objective(self, data: "LinkData", module: LinkPredictor, options: LinkOptions) -> "Objective":
        from kgdgl.training.link_objective import BinaryObjective, LinkProblem, SoftmaxObjective

        sample = bounded(
            HeldOut.of(data.valid.rows), self._products_per_query, _VALIDATION_PRODUCTS, options.seed
        )
        valid, sample_rows = (
            torch.tensor(rows, device=self.device) for rows in (data.valid.rows, sample.rows)
        )
        problem = LinkProblem(self._train.to(self.device), self._index, valid, sample_rows)
        return (BinaryObjective if options.loss == "binary" else SoftmaxObjective)(module, problem, options)

    def _refresh(self) -> None:
        self._encoded = self.module.infer(self._index)
        self.__dict__.pop("_held_out_ranks", None)

    def _measure(self, data: "LinkData") -> dict[str, Any]:
        if not self._held_out:
            return {"split": "none"}
        metrics, self._held_out_ranks = self._held_out_metrics(self._candidates(None, None))
        return metrics

    def _contents(self) -> Contents:
        held_out = torch.from_numpy(np.concatenate([self._held_out.rows, self._held_out.unknown]))
        tensors = {
            "train": self._train,
            "facts": self._facts,
            "held_out": held_out,
            "features": self._features,
        }
        tensors |= {f"encoded.{name}": tensor for name, tensor in self._encoded._asdict().items()}
        return Contents(
            {"entities": self.entities.to_table(), "relations": self.relations.to_table()},
            {name: tensor.detach() for name, tensor in tensors.items() if tensor is not None},
            {"split": self._split},
        )

    def _restore(self, saved: Saved) -> None:
        self.entities, self.relations = (
            Vocabulary.from_table(saved.table(name)) for name in ("entities", "relations")
        )
        entities, relations, dim = len(self.entities), len(self.relations), self.options.dim
        bounds = entities, relations, entities
        self._train, self._facts = saved.ids("train", bounds), saved.ids("facts", bounds)
        self._split, self._held_out = (
            str(saved.facts["split"]),
            HeldOut.of(saved.ids("held_out", bounds, -1).numpy()),
        )
        self._features = saved.tensor("features", entities, None) if "features" in saved else None
        self._encoded = Encoded(
            saved.tensor("encoded.entities", entities, dim).to(self.device),
            saved.tensor("encoded.relations", 2 * relations, dim).to(self.device),
            saved.tensor("encoded.bias", entities).to(self.device) if "encoded.bias" in saved else None,
        )

    @property
    def _size(self) -> GraphSize:
        return GraphSize(len(self.entities), len(self.relations), len(self._train))

    @property
    def _products_per_query(self) -> int:
        return len(self.entities) * (self.options.dim or 1)

    @functools.cached_property
    def _index(self) -> GraphIndex:
        return GraphIndex.from_triples(self._train.to(self.device), len(self.entities), len(self.relations))

    @functools.cached_property
    def _held_out_ranks(self) -> Ranked:
        return self._held_out_metrics(self._candidates(None, None))[1]

    def _answers(self) -> LinkAnswers:
        self._ready()
        return LinkAnswers(self.module, self._encoded, self._train, self._facts)

    def _candidates(self, candidates: Any, type: str | None) -> Tensor:
        return torch.from_numpy(candidate_ids(self.entities, candidates, type, "entity", self.options)).to(
            self.device
        )

    def _end_id(self, name: Any, relation: int, end: int) -> int:
        """A head (0) or tail (1). A name that several types share means the type that the relation takes."""
        usual = -1 if self.relations.signatures is None else self.relations.signatures[relation, end]
        return self.entities.id(name, type=self.entities.types[usual] if usual >= 0 else None)

    def _held_out_metrics(self, candidates: Tensor) -> tuple[dict[str, Any], Ranked]:
        if not self._held_out:
            raise InputError(
                "This model was trained on everything, so give the facts to test it on: --test FILE."
            )
        part = bounded(self._held_out, self._products_per_query, _TEST_PRODUCTS, self.options.seed)
        ranks = ranked(self._answers(), part, candidates)
        sampled = {"sampled_from": len(self._held_out)} if len(part) < len(self._held_out) else {}
        return self._metrics(self._split, part, ranks) | sampled, ranks

    def _metrics(self, split: str, part: HeldOut, ranks: Ranked) -> dict[str, Any]:
        metrics = ranks.metrics(self._answers().baseline.name)
        return {"split": split, **metrics, "triples": len(part), "unknown": len(part.unknown)}

    def _predictions(
        self, asked: np.ndarray, subjects: np.ndarray | None, k: int, candidates: Tensor, include_known: bool
    ) -> pd.DataFrame:
        """asked: [queries, 2], a subject and a relation or its inverse; subjects: their names as given."""
        queries = Queries(*torch.tensor(asked, device=self.device).unbind(1))
        found = self._answers().best(queries, min(k, len(candidates)), candidates, include_known)
        answers, scores = (part.cpu().numpy() for part in found)
        rows, places = np.nonzero(answers >= 0)
        inverse, kinds = np.divmod(asked[rows, 1], len(self.relations))
        triples = np.stack([asked[rows, 0], kinds, answers[rows, places]], axis=1)
        triples = np.where(inverse[:, None], triples[:, ::-1], triples)
        frame = self._frame(triples.clip(0), {"score": scores[rows, places], "rank": places + 1})
        for position, end in (0, "head"), (2, "tail"):
            if subjects is not None and (strange := triples[:, position] < 0).any():
                frame.loc[strange, frame.columns.str.startswith(end)] = None
                frame.loc[strange, end] = subjects[rows[strange]]
        return frame

    def _frame(self, triples: np.ndarray, figures: dict[str, np.ndarray]) -> pd.DataFrame:
        heads, kinds, tails = triples.T
        names = {
            "head": self.entities.names_of(heads),
            "relation": self.relations.names_of(kinds),
            "tail": self.entities.names_of(tails),
        }
        return pd.DataFrame(
            names | figures | details("head", self.entities, heads) | details("tail", self.entities, tails)
        )


def _standardised(features: Tensor) -> Tensor:
    """Columns of equal spread, so that units do not matter, and rows of about unit length."""
    spread = features.std(0, correction=0)
    return (features - features.mean(0)) / (spread.where(spread > 0, 1) * features.shape[1] ** 0.5)
