"""What each part of the recommenders adds on Last.FM: the graph, the aggregator, K, the hops and λ."""

from typing import Any

from bench.recommenders.sets import MODELS, arguments, files, mapped, protocol, summarised
from bench.results import report

DATA = "Last.FM"
RARE = ("0", "1 to 2")
VARIANTS: list[tuple[str, dict[str, Any]]] = [
    ("KGCN", {}),
    ("KGNN-LS", {}),
    ("KGCN", {"hops": 0}),  # without layers the two models are one
    *(("KGCN", {"aggregator": aggregator}) for aggregator in ("concat", "neighbor")),
    *(("KGCN", {"neighbors": k}) for k in (2, 32)),
    *(("KGCN", {"hops": hops, "neighbors": 4}) for hops in (2, 3)),
    ("KGNN-LS", {"hops": 2, "neighbors": 4}),
    ("KGNN-LS", {"ls_weight": 5}),
]


def run(job: tuple[str, dict[str, Any], int]) -> dict[str, float]:
    name, options, seed = job
    model = MODELS[name](seed=seed, split_seed=seed, **options, **protocol(DATA)).fit(**files(DATA))
    groups = model.breakdown()
    rare = groups[groups.iloc[:, 0].isin(RARE)]
    shares = rare["count"] / rare["count"].sum()
    overall = {figure: model.metrics[figure] for figure in ("auc", "recall@10", "ndcg@10", "coverage@10")}
    return overall | {f"rare {figure}": float(rare[figure] @ shares) for figure in ("auc", "recall@100")}


def main() -> None:
    given = arguments(__doc__).parse_args()
    jobs = [(*variant, seed) for variant in VARIANTS for seed in range(given.seeds)]
    runs = iter(mapped(run, jobs, given.workers))
    rows = [
        {"model": name, "options": ", ".join(f"{key} {value}" for key, value in options.items()) or "default"}
        | summarised([next(runs) for _ in range(given.seeds)])
        for name, options in VARIANTS
    ]
    method = (
        f"{DATA}, test figures, mean ± standard deviation over {given.seeds} seeds. "
        "Rare: the test likes of items with at most two training likes."
    )
    report("recommender-ablations", rows, method)


if __name__ == "__main__":
    main()
