"""CoDEx-S by one process and by two, with and without --shard: python -m bench.processes [options]."""

import sys
import tempfile

from bench.command import public_data, run_kgdgl
from bench.results import Row, report

# One regularisation for all three runs, so that they differ in nothing but their processes.
OPTIONS = ["--dim", "256", "--epochs", "15", "--regularization", "0.01", "--layer-start", "random"]


def measured(processes: int, *options: str) -> Row:
    with tempfile.TemporaryDirectory() as out:
        command = "train", "compgcn", "--triples", public_data("codex-s"), "--out", out
        run = run_kgdgl(*command, *OPTIONS, *options, processes=processes)
    figures = {name: round(run.result[name], 3) for name in ("mrr", "hits@10")}
    return {"processes": processes, "options": " ".join(options), **figures, "seconds": run.seconds}


if __name__ == "__main__":
    extra = sys.argv[1:]
    rows = [measured(1, *extra), measured(2, *extra), measured(2, "--shard", *extra)]
    report("processes", rows, f"CoDEx-S test figures with {' '.join(OPTIONS)}; the whole command's time.")
