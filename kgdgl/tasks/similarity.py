"""Nearest neighbours by the cosine of their vectors."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.data.vocabulary import Vocabulary
from kgdgl.ops.top_k import top_k
from kgdgl.tasks.naming import checked_k, details


def most_similar(
    vectors: Tensor, vocabulary: Vocabulary, id: int, k: int, candidates: np.ndarray
) -> pd.DataFrame:
    """The `k` candidates nearest to row `id`, itself left out: columns entity, score and rank."""
    lengths = vectors.norm(dim=1).clamp(min=1e-12)
    cosines = vectors @ vectors[id] / (lengths * lengths[id])
    others = candidates[candidates != id]
    scores, places = top_k(cosines[None, torch.from_numpy(others)], min(checked_k(k), len(others)))
    ids = others[places[0].cpu().numpy()]
    columns = {
        "entity": vocabulary.names_of(ids),
        "score": scores[0].cpu().numpy(),
        "rank": np.arange(1, len(ids) + 1),
    }
    return pd.DataFrame(columns | details("entity", vocabulary, ids))
