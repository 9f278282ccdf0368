"""Both recommenders with default options, beside popularity, EASE and ALS tuned on validation data."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from bench.peers import MissingPeer, Peer
from bench.recommenders.ease import dense, ease_weights
from bench.recommenders.sets import MODELS, arguments, files, mapped, protocol, summarised
from bench.results import report
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.record import Record
from kgdgl.recommend.metrics.exam import Exam, Scorer, popularity
from kgdgl.recommend.options import KGCNOptions

IMPLICIT = Peer("implicit", ("implicit==0.7.3",))
EASE_PENALTIES = (3, 10, 20, 30, 50, 100, 200, 300, 450, 600, 1000)
FIGURES = ("auc", "f1", "recall@10", "ndcg@10", "recall@50", "recall@100")
CPU = torch.device("cpu")


def ease(record: Record) -> Iterator[Scorer]:
    likes = dense(record.likes, len(record.items)).sign()
    gram = likes.T @ likes
    for penalty in EASE_PENALTIES:
        yield (likes @ ease_weights(gram, penalty)).__getitem__


def als(record: Record) -> Iterator[Scorer]:
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "likes.npy"), record.likes.pairs())
        settings = IMPLICIT.run("bench.recommenders.als_peer", folder, len(record.users), len(record.items))
        for number in range(len(settings)):
            with np.load(Path(folder, f"{number}.npz")) as factors:
                yield torch.from_numpy(factors["users"] @ factors["items"].T).__getitem__


def popular(record: Record) -> Iterator[Scorer]:
    yield popularity(record.likes.counts(len(record.items)))


BASELINES = {"popularity": popular, "EASE": ease, "ALS": als}


def baseline_metrics(name: str, data: str, seed: int) -> dict[str, float]:
    options = KGCNOptions(seed=seed, split_seed=seed, **protocol(data))
    record = Record.of(RecommendationData.read(**files(data), options=options))
    valid, test = (
        Exam.of(held, seen, np.arange(len(record.items)), len(record.users), seed)
        for held, seen in ((record.valid, record.likes), (record.test, record.known))
    )
    best = max(BASELINES[name](record), key=lambda score: valid.taken(score, CPU).rankings()["ndcg@10"])
    return test.taken(best, CPU).metrics()


def run(job: tuple[str, str, int]) -> dict[str, float] | str:
    data, name, seed = job
    start = time.perf_counter()
    try:
        if name in BASELINES:
            metrics = baseline_metrics(name, data, seed)
        else:
            metrics = MODELS[name](seed=seed, split_seed=seed, **protocol(data)).fit(**files(data)).metrics
    except MissingPeer as why:
        return str(why)
    return {figure: metrics[figure] for figure in FIGURES} | {"seconds": time.perf_counter() - start}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--data", nargs="+", default=["Last.FM", "ml-100k"])
    parser.add_argument("--models", nargs="+", choices=(every := [*BASELINES, *MODELS]), default=every)
    given, rows = parser.parse_args(), []
    for data in given.data:
        names = given.models
        runs = iter(
            mapped(run, [(data, name, seed) for name in names for seed in range(given.seeds)], given.workers)
        )
        for name in names:
            own = [next(runs) for _ in range(given.seeds)]
            figures = [found for found in own if not isinstance(found, str)]
            rows.append({"data": data, "model": name} | (summarised(figures) if figures else {"auc": own[0]}))
    method = (
        f"Test figures, mean ± standard deviation over {given.seeds} seeds, {given.workers} at a time. "
        "EASE and ALS take the setting with the best validation NDCG@10, and their seconds cover the search."
    )
    report("recommender-accuracy", rows, method)


if __name__ == "__main__":
    main()
