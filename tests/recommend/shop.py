"""Users who each like one genre, and a way to fit a small model to them."""

import numpy as np
import pandas as pd

import kgdgl

GENRES, PER_GENRE, USERS = 4, 12, 60
ITEMS = [f"i{number}" for number in range(GENRES * PER_GENRE)]
UNUSED = ITEMS[-GENRES:]
SMALL = {"dim": 16, "epochs": 6, "holdout": 0.15, "device": "cpu"}


def genre(name):
    return int(name[1:]) % GENRES


def triples():
    """An item's genre tells who likes it; its studio tells nothing."""
    rows = [(item, "genre", f"g{genre(item)}") for item in ITEMS]
    rows += [(item, "studio", f"s{number % 3}") for number, item in enumerate(ITEMS)]
    return pd.DataFrame(rows, columns=["head", "relation", "tail"])


def likes():
    random = np.random.default_rng(0)
    used = np.array(ITEMS[:-GENRES]).reshape(-1, GENRES)
    rows = [
        (f"u{user}", item) for user in range(USERS) for item in random.permutation(used[:, user % GENRES])[:7]
    ]
    return pd.DataFrame(rows, columns=["user", "item"])


def fit(kind=kgdgl.KGCN, options=None, interactions=None, **files):
    files = {"triples": triples(), "links": pd.DataFrame({"item": ITEMS, "entity": ITEMS})} | files
    return kind(**SMALL | (options or {})).fit(likes() if interactions is None else interactions, **files)
