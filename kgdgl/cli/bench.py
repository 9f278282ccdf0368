"""kgdgl bench: measurements on this machine."""

import argparse
import itertools
from pathlib import Path

from kgdgl.cli.flags import add_file, add_output, user_path
from kgdgl.cli.messages import log
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands

_IMAGES = (".png", ".svg", ".pdf")
_KINDS = ("uniform", "weighted", "by-relation")
_MOST_THREADS = 1024
_MOST_NODES = 10**7  # in a generated graph, or in a batch
_SECONDS = 0.2  # for each side of each measurement


def add(commands: Commands) -> None:
    benchmarks = Commands(commands.add("bench", "Measure speed on this machine."), "BENCHMARK")
    parser = benchmarks.add("sampling", "Time neighbour sampling beside DGL's, and plot it.", run)
    graph = parser.add_mutually_exclusive_group()
    add_file(graph, "--triples", "Your graph. Without it, a skewed one is generated.")
    graph.add_argument(
        "--nodes",
        type=_Count(_MOST_NODES),
        default=500_000,
        metavar="N",
        help="Nodes in the generated graph, which has 20 times as many edges (default: 500000).",
    )
    for flag, most, default, about in [
        ("--fanouts", None, [4, 8, 16, 32], "Neighbours for each node (default: 4 8 16 32)."),
        ("--hops", None, [1, 2], "1 is a plain sample, and more make a mini-batch (default: 1 2)."),
        ("--batch-sizes", _MOST_NODES, [1000, 10_000], "Seed nodes in a call (default: 1000 10000)."),
        ("--threads", _MOST_THREADS, None, "Thread counts (default: 1 and torch's own)."),
    ]:
        parser.add_argument(flag, type=_Count(most), nargs="+", default=default, metavar="N", help=about)
    parser.add_argument(
        "--kinds",
        choices=_KINDS,
        nargs="+",
        default=_KINDS,
        metavar="KIND",
        help=f"The kinds of draw: {', '.join(_KINDS)} (default: all).",
    )
    parser.add_argument(
        "--plot",
        type=_image,
        default="kgdgl-sampling.png",
        metavar="FILE",
        help=f"Where to draw the chart: {', '.join(_IMAGES)} (default: kgdgl-sampling.png).",
    )
    add_output(parser)


def run(args: Arguments) -> None:
    import pandas as pd
    import torch

    from kgdgl.benchmarks.plot import plot_sampling
    from kgdgl.benchmarks.sampling import Case, SamplingBenchmark, generated_triples, row_of
    from kgdgl.data.knowledge_graph import KnowledgeGraph

    counts = args.threads or sorted({1, torch.get_num_threads()})
    grid = itertools.product(args.kinds, args.hops, args.batch_sizes, counts, args.fanouts)
    cases = dict.fromkeys(Case(k, hops, size, threads, kind) for kind, hops, size, threads, k in grid)
    if args.triples:
        benchmark = SamplingBenchmark(torch.tensor(KnowledgeGraph.read(args.triples).triples))
    else:
        benchmark = SamplingBenchmark(generated_triples(skewed=True, nodes=args.nodes))
    log.info("Taking %d measurements on %s.", len(cases), benchmark)
    results = {case: benchmark.measure(case, _SECONDS) for case in cases}
    print_rows([pd.DataFrame([row_of(case, times) for case, times in results.items()])], args)
    plot_sampling(results, f"Neighbour sampling on {benchmark}", args.plot)
    log.info("Wrote %s.", args.plot)


class _Count:
    """A flag's type: a whole number from 1 to `most`."""

    def __init__(self, most: int | None) -> None:
        self.most = most

    def __call__(self, text: str) -> int:
        count = int(text) if text.isdecimal() else 0
        if not 1 <= count <= (self.most or count):
            bounds = f"from 1 to {self.most:,}" if self.most else "above 0"
            raise argparse.ArgumentTypeError(
                f"give whole numbers {bounds}, with spaces between, not {text!r}"
            )
        return count


def _image(text: str) -> Path:
    path = user_path(text)
    if path.suffix.lower() not in _IMAGES or path.is_dir() or not path.parent.is_dir():
        raise argparse.ArgumentTypeError(
            f"give a file in an existing folder that ends in {', '.join(_IMAGES)}"
        )
    return path
