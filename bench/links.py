"""Link prediction's test accuracy through the command line: python -m bench.links [TABLE ...]."""

import argparse
import itertools
import json
import tempfile
from pathlib import Path

from bench.command import public_data, run_kgdgl
from bench.results import Row, report

GRAPHS = ("umls", "codex-s", "wn18rr", "fb15k-237")
_SMALL = "--dim 128 --epochs 10 --regularization 0.01 --layer-start random"
_SHORT = "--dim 256 --epochs 8 --regularization 0.05 --layer-start random"

#: Each table's runs: a graph and the options.
TABLES: dict[str, list[tuple[str, str]]] = {
    "defaults": [(graph, "") for graph in GRAPHS],
    "no-layers": [(graph, "--layers 0") for graph in GRAPHS],
    "budget": [("fb15k-237", "--max-minutes 5")],
    "pairs": [
        ("codex-s", f"{_SMALL} --decoder {decoder} --composition {composition}")
        for decoder, composition in itertools.product(
            ("transe", "distmult", "conve", "complex"), ("sub", "mult", "corr")
        )
    ],
    "bases": [("codex-s", f"{_SMALL} --bases {bases}") for bases in (5, 10, 25, 50)],
    "sampled": [("fb15k-237", f"{_SHORT} --neighbors {neighbors}") for neighbors in (-1, 8)],
}


def trained(graph: str, options: str) -> Row:
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "model")
        run = run_kgdgl(
            "train",
            "compgcn",
            "--triples",
            public_data(graph),
            "--out",
            out,
            *options.split(),
        )
        chosen = json.loads((out / "model.json").read_text())["options"]
        parameters = _parameters(out)
    metrics = run.result
    return {
        "graph": graph,
        "options": options,
        **{name: f"{metrics[name]:.3f}" for name in ("mrr", "hits@1", "hits@10")},
        "baseline mrr": f"{metrics['baseline']['mrr']:.3f}",
        "seconds": round(run.seconds),
        "GiB": run.gibibytes,
        "dim": chosen["dim"],
        "N3": chosen["regularization"],
        "parameters": parameters,
    }


def _parameters(folder: Path) -> int:
    import kgdgl

    return sum(weight.numel() for weight in kgdgl.load(folder, device="cpu").module.parameters())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(TABLES)}; all by default")
    parser.add_argument("--graphs", nargs="+", default=GRAPHS)
    args = parser.parse_args()
    for table in args.tables or TABLES:
        rows = [trained(*run) for run in TABLES[table] if run[0] in args.graphs]
        report(
            f"links-{table}", rows, "Filtered test figures, seed 0. Time and memory are the whole command's."
        )


if __name__ == "__main__":
    main()
