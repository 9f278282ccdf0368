"""A benchmark's rows as a Markdown table, and as JSON under bench/.work with the machine they came from."""

import json
import os
import platform
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import psutil
import torch

from kgdgl.benchmarks.timing import Timing
from kgdgl.doctor.installation import versions
from kgdgl.ops import backend

WORK = Path(__file__).parent / ".work"

Row = Mapping[str, Any]


def report(name: str, rows: Sequence[Row], method: str = "", facts: Row | None = None) -> None:
    """Print the rows with the method and the machine, and save them as <name>.md and <name>.json."""
    facts = facts or machine()
    text = "\n\n".join(
        filter(None, [markdown(rows), method, ", ".join(f"{k} {v}" for k, v in facts.items())])
    )
    print(f"### {name}\n\n{text}\n", flush=True)
    WORK.mkdir(exist_ok=True)
    (WORK / f"{name}.md").write_text(text + "\n", encoding="utf-8")
    record = {"name": name, "method": method, "machine": facts, "rows": list(rows)}
    (WORK / f"{name}.json").write_text(json.dumps(record, indent=1, default=_plain), encoding="utf-8")


def markdown(rows: Sequence[Row]) -> str:
    """A table with a column for each key of any row."""
    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [columns, ["---"] * len(columns), *([_cell(row.get(key)) for key in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def machine() -> dict[str, Any]:
    """The hardware, the versions and the thread count."""
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return {
        "processor": model[1] if model else platform.machine(),
        "cores": os.cpu_count(),
        "memory": f"{psutil.virtual_memory().total / 2**30:.0f} GiB",
        "threads": torch.get_num_threads(),
        "back end": backend("cpu"),
        **{name: value for name, value in versions().items() if name != "dgl_folder"},
    }


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    if isinstance(value, int):
        return f"{value:,}"
    return "" if value is None else " ".join(str(value).split()).replace("|", r"\|")


def _plain(value: Any) -> Any:
    if isinstance(value, Timing):
        return {"median": value.median, "spread": value.spread, "calls": len(value.samples)}
    return value.item() if hasattr(value, "item") else str(value)
