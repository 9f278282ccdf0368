"""A link predictor's metrics, beside those of the baselines."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.intervals import mean_interval
from kgdgl.data.numbering import among
from kgdgl.data.splits import HeldOut
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.links.baselines import RelationFrequency
from kgdgl.links.graph import LinkGraph, known_answers
from kgdgl.links.options import LinkOptions
from kgdgl.links.path_count import PathCount
from kgdgl.links.queries import Queries, both_directions
from kgdgl.links.ranks import HITS, link_ranks, rank_metrics, ranks_among
from kgdgl.links.scorer import Scorer
from kgdgl.ops.membership import are_known

_MIN_SAMPLE, _MIN_BESIDE = 1000, 250
_TEST_PRODUCTS = 1e12  # multiplications that the test after training may take before it uses a sample
_OWN_SHARE = 0.2  # of that, for paths on our own split, where no published figure asks for the whole part
_BESIDE_PRODUCTS = 1e11
_PATH_PRODUCTS = 1600  # what a path model's score counts as


@dataclass(frozen=True)
class Ranked:
    """For each query asked: its relation, its two entities, whether its answer has such a fact, its ranks.

    baselines: the name and the ranks of each, by its key in the metrics; NaN where it was not asked.
    misses: how many more queries for tails and for heads had an unknown name; worst: the last rank.
    """

    relations: Tensor
    pairs: Tensor
    seen: Tensor
    model: Tensor
    baselines: Mapping[str, tuple[str, Tensor]]
    misses: tuple[int, int]
    worst: int

    def metrics(self, num_relations: int) -> dict[str, Any]:
        misses = sum(self.misses)
        if not len(self.model) + misses:
            raise InputError("No test fact has its head or its tail among the candidates.")
        baselines = {
            key: {"name": name, **_sample_metrics(ranks, misses, self.worst)}
            for key, (name, ranks) in self.baselines.items()
        }
        counts = {"queries": len(self.model) + misses, "by_query": self._by_query(num_relations)}
        figures = rank_metrics(self.model, misses, self.worst) | {"interval": self._intervals()}
        return figures | counts | baselines

    def by_relation(self, names: Vocabulary) -> pd.DataFrame:
        _, baseline = self.baselines["baseline"]
        columns = {
            "mrr": 1 / self.model,
            "hits@10": self.model <= 10,
            "baseline mrr": 1 / baseline,
            "baseline hits@10": baseline <= 10,
        }
        frame = pd.DataFrame({name: values.cpu().numpy() for name, values in columns.items()})
        groups = frame.groupby(names.names_of(self.relations.cpu().numpy() % len(names)))
        table = groups.size().to_frame("count").join(groups.mean()).rename_axis("relation").reset_index()
        return table.sort_values("count", ascending=False, kind="stable", ignore_index=True)

    def _intervals(self) -> dict[str, list[float]]:
        """All the queries about two entities go together: a fact's two, and those of its mirror image."""
        ranks, units = self.model.cpu().numpy(), self.pairs.unique(return_inverse=True)[1].cpu().numpy()
        missed = 1 + (np.arange(max(self.misses)) < min(self.misses))
        sizes = np.concatenate([np.bincount(units), missed])

        def totals(values: np.ndarray, of_miss: int = 0) -> np.ndarray:
            return np.concatenate([np.bincount(units, values), of_miss * missed])

        return {
            "mrr": mean_interval(totals(1 / ranks), sizes),
            "mr": mean_interval(totals(ranks, self.worst), sizes, 1, self.worst),
            **{f"hits@{k}": mean_interval(totals(ranks <= k), sizes) for k in HITS},
        }

    def _by_query(self, num_relations: int) -> dict[str, dict[str, Any]]:
        kinds = {}
        for inverse, ends in enumerate(("tails", "heads")):
            asked = self.relations // num_relations == inverse
            kinds[ends] = asked, self.misses[inverse]
            kinds[f"{ends} with such facts"] = asked & self.seen, 0
            kinds[f"{ends} without such facts"] = asked & ~self.seen, 0
        return {kind: self._part(*part) for kind, part in kinds.items() if part[0].any() or part[1]}

    def _part(self, rows: Tensor, misses: int) -> dict[str, Any]:
        ours = rank_metrics(self.model[rows], misses)
        theirs = {
            f"{name} mrr": _sample_metrics(ranks[rows], misses).get("mrr")
            for name, ranks in self.baselines.values()
        }
        return {"queries": int(rows.sum()) + misses, "mrr": ours["mrr"], "hits@10": ours["hits@10"], **theirs}


@dataclass(frozen=True)
class Exam:
    """A model and the baselines, by their keys in the metrics, all on `graph`."""

    graph: LinkGraph
    model: Scorer
    baselines: Mapping[str, RelationFrequency | PathCount]

    def filtered(self, part: HeldOut, candidates: Tensor, known: LinkGraph) -> Ranked:
        """Filtered ranks in both directions, of the queries whose answer is a candidate."""
        queries, answers = both_directions(
            torch.tensor(part.rows, device=self.graph.device), self.graph.num_relations
        )
        kept = torch.isin(answers, candidates).nonzero()[:, 0]
        kept = kept[queries.relations[kept].argsort(stable=True)]
        queries, answers = queries.of(kept), answers[kept]
        skipped = known_answers(known.triples, queries, known.num_entities, known.num_relations)
        are_facts = bool(are_known(answers[:, None], self.graph.answers(queries)).any())
        ranks = [link_ranks(self.model, queries, answers, skipped, candidates, are_facts)]
        for baseline in self.baselines.values():
            rows = slice(None, None, 1 + len(answers) // baseline.most_queries)
            ranks.append(torch.full_like(ranks[0], torch.nan))
            ranks[-1][rows] = link_ranks(
                baseline, queries.of(rows), answers[rows], skipped.of(rows), candidates
            )
        missed = np.isin(part.unknown[:, ::-2], candidates.cpu().numpy()) | (
            len(candidates) == known.num_entities
        )
        return self._ranked(queries, answers, ranks, missed.sum(0), len(candidates))

    def against(self, triples: np.ndarray, heads: np.ndarray | None, tails: np.ndarray | None) -> Ranked:
        """Unfiltered ranks among each triple's wrong `heads` and `tails` [n, m], of which -1 ranks last."""
        if "path_count" in self.baselines:  # it scores every entity, which supplied negatives avoid
            brief = Exam(self.graph, self.model, {"baseline": self.baselines["baseline"]})
            return brief.against(triples, heads, tails)
        named, device = (triples >= 0).all(1), self.graph.device
        queries, answers = both_directions(
            torch.tensor(triples[named], device=device), self.graph.num_relations
        )
        halves = torch.arange(len(answers), device=device).view(2, -1)
        sides = [
            (rows, wrong) for rows, wrong in zip(halves, (tails, heads), strict=True) if wrong is not None
        ]
        ranks = []
        for rows, wrong in sides:
            choices = torch.cat([answers[rows, None], torch.tensor(wrong[named], device=device)], dim=1)
            found = (scorer.scores_of(queries.of(rows), choices.clamp(min=0)) for scorer in self._scorers)
            found = (scores.masked_fill(choices < 0, -torch.inf) for scores in found)
            ranks.append(torch.stack([ranks_among(scores[:, 0], scores[:, 1:]) for scores in found]))
        asked, worst = torch.cat([rows for rows, _ in sides]), 1 + max(wrong.shape[1] for _, wrong in sides)
        misses = (~named).sum() * np.array([tails is not None, heads is not None])
        return self._ranked(queries.of(asked), answers[asked], list(torch.cat(ranks, dim=1)), misses, worst)

    @property
    def _scorers(self) -> list[Scorer]:
        return [self.model, *self.baselines.values()]

    def _ranked(
        self, queries: Queries, answers: Tensor, ranks: list[Tensor], misses: np.ndarray, worst: int
    ) -> Ranked:
        seen = RelationFrequency(self.graph).scores_of(queries, answers[:, None])[:, 0] > 0
        named = zip(self.baselines.items(), ranks[1:], strict=True)
        baselines = {key: (baseline.name, theirs) for (key, baseline), theirs in named}
        ends = queries.subjects.long(), answers.long()
        pairs, missed = torch.minimum(*ends) << 32 | torch.maximum(*ends), (int(misses[0]), int(misses[1]))
        return Ranked(queries.relations, pairs, seen, ranks[0], baselines, missed, worst)


def _sample_metrics(ranks: Tensor, misses: int, worst: int = 0) -> dict[str, Any]:
    """`rank_metrics` of the ranks that are not NaN, with their share of the misses."""
    asked = ranks[~ranks.isnan()]
    if len(asked) == len(ranks):
        return rank_metrics(ranks, misses, worst)
    figures = rank_metrics(asked, misses * len(asked) // len(ranks), worst) if len(asked) else {}
    return figures | {"sampled_queries": len(asked)}


def tested(part: HeldOut, withheld: np.ndarray, num_entities: int, options: LinkOptions) -> HeldOut:
    """What the metrics of a run are measured on. withheld: the facts that our own split held out."""
    is_ours = options.paths and among(part.rows[:1], withheld).any()
    products = _TEST_PRODUCTS * (_OWN_SHARE if is_ours else 1)
    return bounded(part, _query_products(num_entities, options), products, options.split_seed)


def tested_beside(valid: HeldOut, num_entities: int, options: LinkOptions) -> HeldOut:
    """What the validation figures beside the test's are measured on."""
    products = _query_products(num_entities, options)
    return bounded(valid, products, _BESIDE_PRODUCTS, options.split_seed, _MIN_BESIDE)


def _query_products(num_entities: int, options: LinkOptions) -> int:
    return num_entities * max(options.dim or 1, _PATH_PRODUCTS if options.paths else 0)


def bounded(part: HeldOut, products_per_query: int, products: float, seed: int, fewest: int = 0) -> HeldOut:
    """`part`, or a seeded sample of it if ranking it would take more than `products` multiplications."""
    return sampled(part, max(fewest or _MIN_SAMPLE, int(products / (2 * products_per_query))), seed)


def sampled(part: HeldOut, size: int, seed: int) -> HeldOut:
    """At most `size` of the rows."""
    if len(part) <= size:
        return part
    rows = part.joined()
    return HeldOut.of(rows[np.sort(np.random.default_rng(seed).choice(len(rows), size, replace=False))])
