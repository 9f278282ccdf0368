"""Recommending the future: default options on logs with times, beside baselines that know about time too."""

import functools
import time
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bench.command import public_data
from bench.recommenders.sets import MODELS, arguments, files, mapped, summarised
from bench.recommenders.timed_baselines import FIRST_LIKES, REPEATS, Standing
from bench.results import report
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.data.user_items import UserItems
from kgdgl.recommend.metrics.exam import Exam
from kgdgl.recommend.options import KGCNOptions

FIGURES = ("ndcg@10", "recall@10", "recall@100")
VARIANTS: dict[str, tuple[str, dict[str, Any]]] = {
    **{name: (name, {}) for name in MODELS},
    "no graph": ("KGCN", {"hops": 0}),
    "no times": ("KGCN", {"split": "random"}),
}


class Case(NamedTuple):
    """log: `ml-100k`, which is split by default, or the date at which online-retail is cut."""

    log: str
    repeats: bool

    def sources(self) -> tuple[dict[str, Any], pd.DataFrame | None]:
        """The keywords of `fit`, and the test, unless the run holds it out itself."""
        if self.log == "ml-100k":
            return files("ml-100k, catalogue"), None
        rows, cut = invoices(), pd.Timestamp(self.log)
        days = (pd.to_datetime(rows["InvoiceDate"]) - cut).dt.days
        before, after = rows[days < 0], rows[days.between(0, 29)]
        return {"interactions": before}, after[after["CustomerID"].isin(before["CustomerID"].dropna())]


@functools.cache
def invoices() -> pd.DataFrame:
    days = sorted(public_data("online-retail").glob("*.csv"))
    return pd.concat([pd.read_csv(day, dtype={"InvoiceNo": str, "StockCode": str}) for day in days])


def baseline_rows(case: Case) -> list[dict[str, Any]]:
    """Each validates on the last tenth before the test, and then learns that too."""
    given, later = case.sources()
    data = RecommendationData.read(**given, test=later, options=KGCNOptions(repeats=case.repeats))
    standings, users, items = [], len(data.users), np.arange(len(data.items))
    for held, cut in zip((data.valid, data.test), data.cuts, strict=True):
        assert data.timeline
        exam = Exam.of(held, UserItems.of(data.known, users), items, users, 0)
        standings.append(Standing(data.timeline.before(cut), exam, case.repeats))
    found = {
        name: each.figures(*standings) for name, each in (REPEATS if case.repeats else FIRST_LIKES).items()
    }
    return [
        {"model": name} | summarised([{figure: figures[figure] for figure in FIGURES}])
        for name, figures in found.items()
    ]


def run(job: tuple[Case, str, int]) -> dict[str, float]:
    (case, variant, seed), (given, later) = job, job[0].sources()
    (name, options), start = VARIANTS[variant], time.perf_counter()
    model = MODELS[name](seed=seed, repeats=case.repeats, **options).fit(**given)
    seconds, metrics = time.perf_counter() - start, model.metrics if later is None else model.evaluate(later)
    return {figure: metrics[figure] for figure in FIGURES} | {"seconds": seconds}


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument(
        "--logs", nargs="+", default=["2011-11-10", "2011-09-01", "2011-06-01", "ml-100k"], help=Case.__doc__
    )
    parser.add_argument(
        "--models", nargs="*", choices=["baselines", *VARIANTS], default=["baselines", "KGCN", "no graph"]
    )
    parser.add_argument("--repeats", action="store_true", help="count later purchases of an item too")
    given, rows = parser.parse_args(), []
    for case in (Case(log, given.repeats) for log in given.logs if not given.repeats or log != "ml-100k"):
        for name in given.models:
            if name == "baselines":
                rows += [{"log": case.log} | row for row in mapped(baseline_rows, [case], 1)[0]]
            elif name != "no times" or case.log != "ml-100k":  # it would be tested on another split
                runs = mapped(run, [(case, name, seed) for seed in range(given.seeds)], given.workers)
                rows.append({"log": case.log, "model": name} | summarised(runs))
    method = (
        f"Mean ± standard deviation over {given.seeds} seeds. A date: online-retail before that day trains, "
        "and the next 30 days of its customers are the test. ml-100k: the default split by time."
    )
    report("recommender-shop" + "-repeats" * given.repeats, rows, method)


if __name__ == "__main__":
    main()
