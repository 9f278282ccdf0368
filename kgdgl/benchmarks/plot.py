"""The sampling benchmark as a chart."""

import itertools
from collections.abc import Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from kgdgl.benchmarks.sampling import REPLACING, Case
from kgdgl.benchmarks.timing import Timing
from kgdgl.store.atomic import replacing

Results = Mapping[Case, Mapping[str, Timing]]

_COLOURS = {
    "kgdgl": "#0b6bcb",
    "DGL": "#d9731a",
    REPLACING: "#eab676",
    "kgdgl, own blocks": "#5fb0e8",
    "GraphBolt": "#777777",
}


def plot_sampling(results: Results, title: str, path: Path) -> None:
    """Time against fan-out, in a panel for each kind of draw, number of hops and batch size."""
    kinds = dict.fromkeys(case.kind for case in results)
    hops, sizes = sorted({case.hops for case in results}), sorted({case.batch_size for case in results})
    columns = len(hops) * len(sizes)
    figure = Figure(figsize=(1.5 + 3.5 * columns, 1 + 3 * len(kinds)), layout="constrained")
    figure.suptitle(title, parse_math=False)
    panels = figure.subplots(len(kinds), columns, squeeze=False).flat
    for panel, shape in zip(panels, itertools.product(kinds, hops, sizes), strict=True):
        cases = (case for case in results if (case.kind, case.hops, case.batch_size) == shape)
        _draw(panel, {case: results[case] for case in cases})
    with replacing(path) as draft:
        figure.savefig(draft, dpi=120)


def _draw(panel: Axes, results: Results) -> None:
    if not results:
        panel.set_axis_off()
        return
    first = next(iter(results))
    counts = sorted({case.threads for case in results}, reverse=True)
    for threads, style in zip(counts, itertools.cycle(["-", "--", ":", "-."])):
        cases = sorted((case for case in results if case.threads == threads), key=lambda case: case.fanout)
        for name in results[first]:
            times = [1e3 * results[case][name].median for case in cases]
            label = f"{name}, {_counted(threads, 'thread')}"
            panel.loglog([case.fanout for case in cases], times, f"o{style}", c=_COLOURS[name], label=label)
    fanouts = sorted({case.fanout for case in results})
    panel.set_xticks(fanouts, map(str, fanouts))
    panel.set_xticks([], minor=True)
    panel.set_title(f"{first.kind}, {_counted(first.hops, 'hop')}, {_counted(first.batch_size, 'seed')}")
    panel.set(xlabel="fan-out", ylabel="ms a call")
    panel.grid(alpha=0.3)
    panel.legend(fontsize="x-small")


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
