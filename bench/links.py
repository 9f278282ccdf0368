"""Link prediction's test accuracy through the command line: python -m bench.links [TABLE ...]."""

import argparse
import functools
import itertools
import json
import statistics
import tempfile
from collections.abc import Callable
from pathlib import Path

from bench.command import Outcome, public_data, run_kgdgl
from bench.link_parts import faithful_share, mrr, parts, state_of
from bench.results import Row, report

GRAPHS = ("umls", "codex-s", "wn18rr", "fb15k-237")
INDUCTIVE = ("fb237_v1", "fb237_v4", "WN18RR_v1", "WN18RR_v4", "nell_v1")
_SMALL = "--paths 0 --dim 128 --epochs 10 --regularization 0.01 --layer-start random"
_SHORT = "--paths 0 --dim 256 --epochs 8 --regularization 0.05 --layer-start random"
_PAIRS = itertools.product(("transe", "distmult", "conve", "complex"), ("sub", "mult", "corr"))


def train(triples: Path, out: Path, *options: object) -> Outcome:
    return run_kgdgl("train", "compgcn", "--triples", triples, "--out", out, *options)


def figures(metrics: dict, run: Outcome) -> Row:
    return {
        **{name: f"{metrics[name]:.4f}" for name in ("mrr", "hits@1", "hits@10")},
        **{metrics[key]["name"]: f"{metrics[key]['mrr']:.3f}" for key in ("path_count", "baseline")},
        "seconds": round(run.seconds),
        "GiB": run.gibibytes,
    }


def trained(graph: str, options: str, out: Path) -> Row:
    run = train(public_data(graph), out, *options.split())
    chosen = json.loads((out / "model.json").read_text())["options"]
    row = {"graph": graph, "options": options, **figures(run.result, run), "N3": chosen["regularization"]}
    if not chosen["paths"]:
        return row
    alone = {name: f"{mrr(ranks):.3f}" for name, ranks in parts(out).items()}
    return (
        row
        | alone
        | {"path layers": chosen["paths"], "faithful": "{:.2f} of {}".format(*faithful_share(out))}
    )


def unseen(name: str, out: Path) -> Row:
    """Train on one graph, and test on the validation and test facts of another, with other entities."""
    run, other = train(public_data("grail") / name, out / "model"), public_data("grail") / f"{name}_ind"
    (test := out / "test.txt").write_text(
        "".join((other / part).read_text() for part in ("valid.txt", "test.txt"))
    )
    metrics = run_kgdgl("evaluate", out / "model", "--graph", other / "train.txt", "--test", test).result
    return {"graph": name, **figures(metrics, run)}


def drugs(seed: int, out: Path) -> Row:
    """One split of the indications. A new drug is one that has no indication in training."""
    edges, options = (
        public_data("hetionet-part") / "edges.sif",
        ("--target-relation", "CtD", "--seed", seed, "--split-seed", seed),
    )
    run = train(edges, out, *options)
    new, row = run.result["by_query"]["heads without such facts"], {"seed": seed, **figures(run.result, run)}
    row |= {"new drugs": new["queries"], "their hits@10": new["hits@10"]}
    for name, ranks in parts(out).items():
        cold = ~ranks.seen & (ranks.relations >= len(state_of(out).facts.relations))
        row |= {name: mrr(ranks), f"by {name}": float((ranks.model[cold] <= 10).float().mean())}
    return row


def runs(graph: str, *options: str) -> dict[str, Callable[[Path], Row]]:
    return {f"{graph} {each}".strip(): functools.partial(trained, graph, each) for each in options}


#: Each table's runs, by name. A run takes an empty folder.
TABLES: dict[str, dict[str, Callable[[Path], Row]]] = {
    "defaults": {name: run for graph in GRAPHS for name, run in runs(graph, "").items()},
    "unseen": {name: functools.partial(unseen, name) for name in INDUCTIVE},
    "drugs": {str(seed): functools.partial(drugs, seed) for seed in range(5)},
    "tables": {name: run for graph in GRAPHS for name, run in runs(graph, "--paths 0").items()},
    "budget": runs("fb15k-237", "--max-minutes 5"),
    "pairs": runs("codex-s", *(f"{_SMALL} --decoder {one} --composition {other}" for one, other in _PAIRS)),
    "bases": runs("codex-s", *(f"{_SMALL} --bases {bases}" for bases in (5, 10, 25, 50))),
    "sampled": runs("fb15k-237", *(f"{_SHORT} --neighbors {neighbors}" for neighbors in (-1, 8))),
}


def measured(run: Callable[[Path], Row]) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        return run(Path(folder))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--only", nargs="+", default=[""], help="the runs whose graph or seed starts so")
    args = parser.parse_args()
    for table in args.tables or TABLES:
        rows = [measured(run) for name, run in TABLES[table].items() if name.startswith(tuple(args.only))]
        if table == "drugs":
            rows.append(
                {key: statistics.mean(float(row[key]) for row in rows) for key in rows[0]} | {"seed": "mean"}
            )
        report(
            f"links-{table}", rows, "Filtered test figures. Time and memory are the whole training command's."
        )


if __name__ == "__main__":
    main()
