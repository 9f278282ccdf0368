"""Every item's nearest items, a tile at a time."""

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional

from kgdgl.answers.naming import details
from kgdgl.answers.tiles import tiles
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.ops.known import Known
from kgdgl.ops.products import product
from kgdgl.ops.top_k import top_k


def neighbors(
    vectors: Tensor, items: Vocabulary, asked: np.ndarray, allowed: np.ndarray, k: int
) -> pd.DataFrame:
    """For each `item` asked about, the `k` allowed ones nearest by cosine, each an `entity`."""
    units, k = functional.normalize(vectors, dim=1), min(k, len(allowed))
    queries, ids = (torch.from_numpy(part).to(units.device) for part in (asked, allowed))
    others, places, parts = units[ids].T, torch.arange(len(queries) + 1, device=units.device), []
    for tile in tiles(len(queries), len(ids), units.device):
        themselves = Known(places[:-1][tile], places[1:][tile], queries)
        parts.append(top_k(product(units[queries[tile]], others), k, themselves, ids))
    scores, columns = (torch.cat(part).cpu().numpy() for part in zip(*parts, strict=True))
    rows, ranks = np.nonzero(columns >= 0)
    own, found = asked[rows], allowed[columns[rows, ranks]]
    frame = {"item": items.names_of(own), "entity": items.names_of(found)}
    frame |= {"score": scores[rows, ranks], "rank": ranks + 1}
    return pd.DataFrame(frame | details("item", items, own) | details("entity", items, found))
