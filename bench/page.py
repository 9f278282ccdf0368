"""The table of docs/benchmarks.md and the chart docs/speed.png, from saved rows."""

import json
from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from bench.peers import ROOT
from bench.results import Row, markdown

BEGIN, END = "<!-- Written by python -m bench.headlines -->", "<!-- End of what it writes -->"
MACHINE = "{processor} ({back end}), {threads} threads; Python {python}, torch {torch}, DGL {dgl}."


def rewrite(saved: Sequence[Path], docs: Path = ROOT / "docs") -> None:
    if missing := [path.stem for path in saved if not path.exists()]:
        raise SystemExit(f"The page is as it was, since these have not been measured: {', '.join(missing)}.")
    tables = [json.loads(path.read_text()) for path in saved]
    machine, *others = {MACHINE.format_map(table["machine"]) for table in tables}
    if others:
        raise SystemExit("The saved rows are of different machines or thread counts. Measure them all again.")
    rows, page = [row for table in tables for row in table["rows"]], docs / "benchmarks.md"
    before, rest = page.read_text("utf-8").split(BEGIN)
    table = markdown([_cells(row) for row in rows])
    page.write_text(f"{before}{BEGIN}\n\n{table}\n\n{machine}\n\n{rest[rest.index(END) :]}", "utf-8")
    _plot([row for row in rows if row["peer"]], machine, docs / "speed.png")


def _cells(row: Row) -> Row:
    own = {"Job": row["job"], "kgdgl": _time(row["seconds"])}
    if not row["peer"]:
        return own
    return own | {"Quickest peer": row["peer"], "Its time": _time(row["peer seconds"]), "Ratio": _times(row)}


def _time(seconds: float) -> str:
    figure, unit = (seconds, "s") if seconds >= 0.995 else (1e3 * seconds, "ms")
    return f"{float(f'{figure:.2g}'):,g} {unit}"


def _ratio(row: Row) -> float:
    return row["peer seconds"] / row["seconds"]


def _times(row: Row) -> str:
    return f"{float(f'{_ratio(row):.2g}'):,g}×"


def _plot(rows: list[Row], machine: str, path: Path) -> None:
    figure = Figure(figsize=(10, 1.2 + 0.4 * len(rows)), layout="constrained")
    panel, ratios = figure.subplots(), [_ratio(row) for row in rows]
    names = [f"{row['job']}, beside {row['peer']}" for row in rows]
    panel.barh(names, [ratio - 1 for ratio in ratios], 0.62, left=1, color="#7db4ea")
    for place, row in enumerate(rows):
        panel.text(1.06 * max(1, _ratio(row)), place, _times(row), va="center", weight="bold")
    panel.axvline(1, color="#16324f", linewidth=1)
    panel.set(xscale="log", xlim=(0.8 * min(1, *ratios), 1.6 * max(ratios)), ylim=(len(rows) - 0.4, -0.6))
    panel.xaxis.set_major_formatter("{x:,g}×")
    panel.xaxis.set_minor_formatter("")
    panel.set_title("The quickest peer's time over kgdgl's", loc="left", weight="bold")
    panel.spines[["top", "right", "left"]].set_visible(False)
    figure.supxlabel(machine, size="small")
    figure.savefig(path, dpi=110)
