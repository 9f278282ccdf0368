"""Films and users that training never saw, on ml-100k."""

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

from bench.recommenders.sets import MODELS, arguments, files, mapped, summarised
from bench.results import report
from kgdgl.recommend.front import RecommenderFront

FILMS, USERS = 200, 60


def table(role: str) -> pd.DataFrame:
    return pd.read_csv(files("ml-100k")[role], sep="\t", dtype=str).rename(
        columns=lambda name: name.split("_")[0]
    )


def cold_auc(model: RecommenderFront, likes: pd.DataFrame, films: np.ndarray) -> float:
    """The mean over users of the AUC among `films`."""
    ranked = model.recommend(likes["user"].unique(), FILMS, candidates=list(films))
    ranked = (
        ranked.merge(likes.assign(liked=True), how="left").fillna({"liked": False}).astype({"liked": bool})
    )
    return float(np.mean([roc_auc_score(rows["liked"], rows["score"]) for _, rows in ranked.groupby("user")]))


def recall(ranked: pd.DataFrame, wanted: pd.DataFrame) -> float:
    found = wanted.merge(ranked[["user", "item", "rank"]], how="left")["rank"].notna()
    return float(found.groupby(wanted["user"].to_numpy()).mean().mean())


def run(job: tuple[str, str, int]) -> dict[str, float]:
    data, name, seed = job
    random, likes = (
        np.random.default_rng(seed),
        table("interactions")[["user", "item"]],
    )  # every rating is a like
    films = random.choice(np.intersect1d(table("links")["item"], likes["item"]), FILMS, replace=False)
    cold = likes["item"].isin(films)
    new = likes["user"].isin(random.choice(np.unique(likes["user"]), USERS, replace=False))
    train, theirs = likes[~cold & ~new], likes[~cold & new]
    model = MODELS[name](seed=seed, split_seed=seed).fit(**files(data) | {"interactions": train})
    history = theirs.groupby("user").sample(frac=0.5, random_state=seed)
    wanted, counts = theirs.drop(history.index), train["item"].value_counts()
    popular = history[["user"]].drop_duplicates().merge(counts.reset_index(), how="cross")
    popular = (
        popular.merge(history.assign(met=True), how="left").query("met != True").groupby("user").head(10)
    )
    return {
        "AUC among new films": cold_auc(model, likes[cold & ~new], films),
        "recall@10 of new users": recall(model.recommend(history=history), wanted),
        "the same by popularity": recall(popular.assign(rank=0), wanted),
    }


def main() -> None:
    given = arguments(__doc__).parse_args()
    cases = [(data, name) for data in ("ml-100k, catalogue", "ml-100k") for name in MODELS]
    runs = iter(mapped(run, [(*case, seed) for case in cases for seed in range(given.seeds)], given.workers))
    rows = [
        {"data": data, "model": name} | summarised([next(runs) for _ in range(given.seeds)])
        for data, name in cases
    ]
    method = (
        f"{FILMS} linked films and {USERS} users are held out whole; the users then give half their history. "
        f"Mean ± standard deviation over {given.seeds} seeds."
    )
    report("recommender-cold-start", rows, method)


if __name__ == "__main__":
    main()
