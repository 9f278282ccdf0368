"""A film catalogue and a click log.

Each film belongs to a genre, which sets its themes and narrows its studio; a series stays with one studio.
Each viewer has a favourite genre, studio and theme, so a model that reads the graph can beat popularity.
"""

from pathlib import Path

import numpy as np
import pandas as pd

_FILMS_A_GENRE = 50
_VIEWERS = 600
_STUDIO_KINDS = ("Pictures", "Studios", "Films")
_ADJECTIVES = [
    "Last",
    "Silent",
    "Broken",
    "Golden",
    "Hidden",
    "Distant",
    "Crimson",
    "Endless",
    "Frozen",
    "Restless",
    "Second",
    "Pale",
]
# genre: (nouns of its titles, the first words of its studios, its themes)
_GENRES = {
    "science fiction": ("Orbit Signal Comet Android Nebula", "Parsec Quasar Ion", "robots aliens starships"),
    "western": ("Canyon Saddle Frontier Marshal Prairie", "Mesa Spur Lasso", "outlaws ranches railroads"),
    "horror": ("Cellar Howl Crypt Scarecrow Seance", "Gloom Raven Cobweb", "ghosts curses vampires"),
    "romance": ("Waltz Letter Promise Bouquet Serenade", "Petal Dove Velvet", "weddings reunions rivals"),
    "crime": ("Alibi Ledger Witness Vault Verdict", "Alley Fedora Neon", "heists detectives trials"),
    "fantasy": ("Crown Dragon Spell Citadel Rune", "Gryphon Elm Amulet", "quests wizards prophecies"),
    "comedy": ("Picnic Mixup Goose Banquet Holiday", "Kazoo Pratfall Fizz", "pranks neighbours offices"),
    "adventure": ("Compass Lagoon Summit Voyage Jungle", "Sextant Atoll Trek", "treasure pirates islands"),
}


def write_films(folder: Path, seed: int = 0) -> pd.DataFrame:
    """Write catalogue.csv, the same facts as triples.tsv, and clicks.csv.

    Returns the catalogue with `planted_studio`: the files leave a few studios blank, for a model to find.
    """
    rng = np.random.default_rng(seed)
    films = pd.concat([_films(genre, rng) for genre in _GENRES], ignore_index=True)
    blank = films["series"].notna() & (rng.random(len(films)) < 0.04)
    catalogue = films.assign(studio=films["studio"].mask(blank))
    folder.mkdir(parents=True, exist_ok=True)
    catalogue.to_csv(folder / "catalogue.csv", index=False)
    _triples(catalogue).to_csv(folder / "triples.tsv", sep="\t", index=False)
    _clicks(films, rng).to_csv(folder / "clicks.csv", index=False)
    return catalogue.assign(planted_studio=films["studio"])


def _films(genre: str, rng: np.random.Generator) -> pd.DataFrame:
    nouns, houses, themes = (words.split() for words in _GENRES[genre])
    titles = iter(rng.permutation([f"The {adjective} {noun}" for adjective in _ADJECTIVES for noun in nouns]))
    studios = [f"{house} {kind}" for house, kind in zip(houses, _STUDIO_KINDS, strict=True)]
    rows: list[tuple] = []
    while len(rows) < _FILMS_A_GENRE:
        title, studio, year = next(titles), rng.choice(studios), rng.integers(1970, 2016)
        about = rng.choice(themes, rng.integers(1, 3), replace=False)
        parts = ("", " II", " III") if rng.random() < 0.4 else ("",)
        series = f"{title} saga" if len(parts) > 1 else None
        for sequel, part in enumerate(parts):
            synopsis = (
                f"{title}{part} is a story of {' and '.join(about)}, told over {rng.integers(2, 40)} days."
            )
            rows.append((title + part, genre, studio, series, "|".join(about), year + 3 * sequel, synopsis))
    columns = ["item", "genre", "studio", "series", "themes", "year", "synopsis"]
    return pd.DataFrame(rows[:_FILMS_A_GENRE], columns=columns)


def _triples(catalogue: pd.DataFrame) -> pd.DataFrame:
    facts = catalogue[["item", "genre", "studio", "series"]].assign(theme=catalogue["themes"].str.split("|"))
    triples = facts.rename(columns={"item": "head"}).melt("head", var_name="relation", value_name="tail")
    return triples.explode("tail").dropna()


def _clicks(films: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Each viewer's taste is that of one film; a share of the catalogue is too new to have been seen."""
    favourite = rng.integers(len(films), size=_VIEWERS)
    appeal = rng.normal(0, 0.7, len(films)) + rng.gumbel(size=(_VIEWERS, len(films)))
    for column, weight in (("genre", 2.5), ("studio", 2.0), ("themes", 1.0), ("series", 3.0)):
        values = films[column].str.get_dummies("|").to_numpy()
        appeal += weight * (values[favourite] @ values.T > 0)
    appeal[:, rng.random(len(films)) < 0.05] = -np.inf
    seen = np.arange(len(films)) < rng.integers(8, 25, (_VIEWERS, 1))
    viewers, items = np.nonzero(seen)[0], np.argsort(-appeal)[seen]
    seconds = pd.to_timedelta(rng.integers(90 * 86_400, size=len(items)), unit="s")
    clicks = {
        "user": [f"viewer-{viewer + 1:03}" for viewer in viewers],
        "item": films["item"].to_numpy()[items],
        "timestamp": pd.Timestamp("2025-01-01") + seconds,
    }
    return pd.DataFrame(clicks).sort_values("timestamp", kind="stable")
