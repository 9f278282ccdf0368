"""A trained link predictor's answers, by id."""

import functools
from dataclasses import dataclass

import torch
from torch import Tensor

from kgdgl.links.baselines import RelationFrequency
from kgdgl.links.candidate_runs import Scorers, best_in_runs
from kgdgl.links.model.tables import Encoded, LinkPredictor
from kgdgl.links.queries import Queries, known_answers
from kgdgl.links.ranks import Scorer, best_answers
from kgdgl.links.record import LinkRecord
from kgdgl.ops.known import Known


@dataclass(frozen=True, eq=False)
class LinkAnswers:
    module: LinkPredictor
    encoded: Encoded
    record: LinkRecord

    @property
    def device(self) -> torch.device:
        return self.encoded.entities.device

    @property
    def sizes(self) -> tuple[int, int]:
        """The numbers of entities and of relations."""
        return len(self.encoded.entities), len(self.encoded.relations) // 2

    @functools.cached_property
    def baseline(self) -> RelationFrequency:
        return RelationFrequency(self.record.train.to(self.device), *self.sizes)

    @functools.cached_property
    def _types(self) -> Tensor:
        return torch.tensor(self.record.entities.type_ids, device=self.device)

    @functools.cached_property
    def scorer(self) -> Scorers:
        return self.module.scorers(self.encoded)

    def scores(self, queries: Queries, answers: Tensor) -> Tensor:
        """The scores of each query's own `answers` [queries, m]."""
        return self.module.score(self.encoded, queries, answers)

    def known(self, queries: Queries, more_facts: Tensor | None = None) -> Known:
        facts = self.record.facts if more_facts is None else torch.cat([self.record.facts, more_facts])
        return known_answers(facts, queries, *self.sizes)

    @torch.no_grad()
    def best(
        self, queries: Queries, k: int, candidates: Tensor, include_known: bool, any_type: bool
    ) -> tuple[Tensor, Tensor]:
        """Each query's best answers, padded with -1, and their scores; both [queries, k].

        A query whose subject is -1 gets the baseline's answers and counts. Unless `any_type`, answers
        have the type that their relation takes, if it takes only one.
        """
        answers = torch.empty(len(queries.subjects), k, dtype=candidates.dtype, device=self.device)
        scores = torch.empty(answers.shape, device=self.device)
        named = queries.subjects >= 0
        if named.any():
            asked = queries.of(named)
            known = None if include_known else self.known(asked)
            answers[named] = best_in_runs(
                self.scorer if any_type else self._typed_scorer, asked, k, known, candidates
            )
            scores[named] = self.scores(asked, answers[named])
        if not named.all():
            asked = queries.of(~named)
            answers[~named] = best_answers(self.baseline.scorer(candidates), asked, k, None, candidates)
            scores[~named] = self.baseline.scores(asked, answers[~named])
        # The exact scores may order two near ties differently from the matrix product that found them.
        scores, order = scores.masked_fill(answers < 0, -torch.inf).sort(dim=1, descending=True, stable=True)
        return answers.gather(1, order), scores

    def _typed_scorer(self, candidates: Tensor) -> Scorer:
        scorer, signatures = self.scorer(candidates), self.record.relations.signatures
        if signatures is None:
            return scorer
        types = self._types[candidates]
        answer_types = torch.tensor(signatures, device=self.device).flip(1).T.flatten()

        def scores_of(queries: Queries) -> Tensor:
            wanted = answer_types[queries.relations, None]
            return scorer(queries).masked_fill_((wanted >= 0) & (types != wanted), -torch.inf)

        return scores_of
