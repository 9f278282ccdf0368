"""The best items for many users, a bounded batch at a time."""

from collections.abc import Iterator

import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.calibration import Calibration
from kgdgl.answers.naming import details, query_batches
from kgdgl.answers.tiles import tiles
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.ops.top_k import top_k
from kgdgl.recommend.model.item_scorer import ItemScorer
from kgdgl.recommend.predictor.requests import Audience


def recommendations(
    scorer: ItemScorer, audience: Audience, k: int, items: Vocabulary, calibration: Calibration
) -> Iterator[pd.DataFrame]:
    """At least one frame. An unknown user gets the most popular items, scored by their share of the whole."""
    k = min(k, len(scorer.items))
    for batch in query_batches(len(audience.rows), k):
        rows = torch.from_numpy(audience.rows[batch])
        parts = [
            _best(scorer, audience, rows[tile], k)
            for tile in tiles(len(rows), len(scorer.items), scorer.items.device)
        ]
        scores, columns = (torch.cat(part).cpu() for part in zip(*parts, strict=True))
        asked, ranks = (columns >= 0).nonzero().unbind(1)
        best = scorer.items.cpu()[columns]
        found, scores = best[asked, ranks].numpy(), scores[asked, ranks]
        frame = {
            "user": audience.names[batch.start + asked.numpy()],
            "item": items.names_of(found),
            "score": scores.numpy(),
            "rank": ranks.numpy() + 1,
            "probability": calibration.probabilities(scores).masked_fill(rows[asked] < 0, torch.nan).numpy(),
        }
        if audience.marked is not None:
            frame["known"] = audience.knows(rows, best.int())[asked, ranks].numpy()
        yield pd.DataFrame(frame | details("item", items, found))


def _best(scorer: ItemScorer, audience: Audience, rows: Tensor, k: int) -> tuple[Tensor, Tensor]:
    device, known, likes = scorer.items.device, rows >= 0, scorer.popularity
    if known.any():
        scores = scorer(rows.clamp(min=0).to(device), audience.likes)
    else:
        scores = likes.new_empty(len(rows), len(scorer.items))
    if not known.all():
        scores[~known] = likes[scorer.items] / likes.sum()
    ids = None if len(scorer.items) == len(likes) else scorer.items
    if audience.skipped is None:
        return top_k(scores, k, None, ids)
    skipped = (
        audience.skipped.rows(rows.clamp(min=0)).to(device).known(torch.arange(len(rows), device=device))
    )
    return top_k(
        scores, k, skipped._replace(ends=torch.where(known.to(device), skipped.ends, skipped.starts)), ids
    )
