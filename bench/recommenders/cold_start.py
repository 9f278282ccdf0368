"""Items and users that training never saw, on ml-100k and a gift shop's invoices."""

import functools

import numpy as np
import pandas as pd

from bench.command import public_data
from bench.recommenders.sets import MODELS, arguments, files, mapped, summarised
from bench.results import report
from kgdgl.recommend.front import RecommenderFront

ITEMS, USERS = 200, 60
#: Without words, a shop's items have their price alone, and films their year and genres.
DATA = "ml-100k", "online-retail"


@functools.cache
def tables(data: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The distinct likes, without times, and the catalogue. Every rating and every purchase is a like."""
    if data == "ml-100k":
        paths = files("ml-100k, catalogue")
        likes, items = (pd.read_csv(paths[role], sep="\t", dtype=str) for role in ("interactions", "items"))
        names = {"user_id:token": "user", "item_id:token": "item", "movie_title:token_seq": "title"}
        return likes.rename(columns=names)[["user", "item"]], items.rename(columns=names)
    days = sorted(public_data(data).glob("*.csv"))
    rows = pd.concat(pd.read_csv(day, dtype={"StockCode": str, "CustomerID": str}) for day in days)
    rows = rows.rename(columns={"CustomerID": "user", "StockCode": "item"}).query(
        "user.notna() and Quantity > 0"
    )
    items = rows.groupby("item").agg(title=("Description", "first"), price=("UnitPrice", "median"))
    return rows[["user", "item"]].drop_duplicates(ignore_index=True), items.reset_index()


def auc(ranked: pd.DataFrame, likes: pd.DataFrame) -> float:
    """The mean over users of the share of pairs of a liked and another new item that are in order."""
    rows = ranked.merge(likes, how="left", indicator=True)
    liked, users = rows["_merge"] == "both", rows["user"]
    count, ranks = liked.groupby(users).sum(), rows.groupby("user")["score"].rank()
    return float((((ranks * liked).groupby(users).sum() / count - (count + 1) / 2) / (ITEMS - count)).mean())


def recall(ranked: pd.DataFrame, wanted: pd.DataFrame) -> float:
    found = wanted.merge(ranked[["user", "item", "rank"]], how="left")["rank"].notna()
    return float(found.groupby(wanted["user"].to_numpy()).mean().mean())


def new_users(
    model: RecommenderFront, likes: pd.DataFrame, train: pd.DataFrame, seed: int
) -> dict[str, float]:
    history = likes.groupby("user").sample(frac=0.5, random_state=seed)
    wanted, counts = likes.drop(history.index), train["item"].value_counts()
    popular = history[["user"]].drop_duplicates().merge(counts.reset_index(), how="cross")
    popular = (
        popular.merge(history.assign(met=True), how="left").query("met != True").groupby("user").head(10)
    )
    return {
        "recall@10 of new users": recall(model.recommend(history=history), wanted),
        "the same by popularity": recall(popular.assign(rank=0), wanted),
    }


def run(job: tuple[str, str, bool, int]) -> dict[str, float]:
    data, name, worded, seed = job
    random, (likes, items) = np.random.default_rng(seed), tables(data)
    items = items if worded else items.drop(columns="title")
    late = items["item"].isin(random.choice(np.unique(likes["item"]), ITEMS, replace=False))
    cold = likes["item"].isin(items["item"][late])
    new = likes["user"].isin(random.choice(np.unique(likes["user"]), USERS, replace=False))
    train = likes[~cold & ~new]
    wanted = likes[cold & likes["user"].isin(train["user"])]
    listed, unlisted = (MODELS[name](seed=seed).fit(train, items=part) for part in (items, items[~late]))
    users = wanted["user"].unique()
    return {
        "AUC, unused in training": auc(listed.recommend(users, ITEMS, candidates=items[late]), wanted),
        "AUC, given at query time": auc(unlisted.recommend(users, ITEMS, items=items[late]), wanted),
    } | new_users(unlisted, likes[~cold & new], train, seed)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    given = parser.parse_args()
    cases = [(data, name, worded) for data in given.data for name in given.models for worded in (False, True)]
    runs = iter(mapped(run, [(*case, seed) for case in cases for seed in range(given.seeds)], given.workers))
    rows = [
        {"data": data, "model": name, "words": "yes" if worded else "no"}
        | summarised([next(runs) for _ in range(given.seeds)])
        for data, name, worded in cases
    ]
    method = (
        f"{ITEMS} items and {USERS} users are held out whole; the users then give half their history. AUC is "
        f"among those items, by user. Mean ± standard deviation over {given.seeds} seeds."
    )
    report("recommender-cold-start", rows, method)


if __name__ == "__main__":
    main()
