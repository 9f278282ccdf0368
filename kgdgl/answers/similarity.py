"""Nearest neighbours by the cosine of their vectors."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from kgdgl.answers.naming import candidate_ids, checked_k, details
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.ops.products import product
from kgdgl.ops.top_k import top_k


def similar_entities(
    vectors: Tensor,
    entities: Vocabulary,
    entity: Any,
    k: int,
    candidates: Any,
    type: str | None,
    options: ReadingOptions,
) -> pd.DataFrame:
    """`most_similar` by name. A candidate's name that several types share means the type of `entity`."""
    id = entities.id(entity)
    allowed = candidate_ids(entities, candidates, type, "entity", options, entities.type_of(id))
    return most_similar(vectors, entities, id, k, allowed)


def most_similar(
    vectors: Tensor, vocabulary: Vocabulary, id: int, k: int, candidates: np.ndarray
) -> pd.DataFrame:
    """The `k` candidates nearest to row `id`, itself left out: columns entity, score and rank."""
    lengths = vectors.norm(dim=1).clamp(min=1e-12)
    cosines = product(vectors[id, None], vectors.T)[0] / (lengths * lengths[id])
    others = candidates[candidates != id]
    scores, places = top_k(cosines[None, torch.from_numpy(others)], min(checked_k(k), len(others)))
    ids = others[places[0].cpu().numpy()]
    columns = {
        "entity": vocabulary.names_of(ids),
        "score": scores[0].cpu().numpy(),
        "rank": np.arange(1, len(ids) + 1),
    }
    return pd.DataFrame(columns | details("entity", vocabulary, ids))
