"""report.html: one self-contained page about a training run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from kgdgl.report.curves import curve
from kgdgl.report.figures import INTERVAL, VALIDATION, by_query, circumstances, comparison, flattened
from kgdgl.report.row_writers import for_reading, records
from kgdgl.report.safe_text import cell
from kgdgl.store.atomic import replacing


@dataclass(frozen=True, kw_only=True)
class Page:
    """What the page shows. Empty parts are left out.

    history: entries with `epoch`, `loss` and `valid`, the figure that `monitored` names.
    breakdown: metrics by group, the group's label first. summary: what was read.
    """

    title: str
    options: Mapping[str, Any]
    summary: Mapping[str, Any]
    metrics: Mapping[str, Any]
    history: Sequence[Mapping[str, Any]]
    monitored: str
    breakdown: pd.DataFrame
    samples: pd.DataFrame
    warning: str = ""


def write_report(path: Path, run: Page) -> None:
    """Write the page. It loads nothing from elsewhere and runs no script."""
    curves = [
        curve(rows, key, title if stage == "main" else f"{title} of the {stage}")
        for stage, rows in _stages(run.history).items()
        for key, title in (("loss", "Training loss"), ("valid", f"Validation {run.monitored}"))
    ]
    page = _template().render(
        run=run,
        comparison=(compared := comparison(run.metrics)),
        rivals=compared.drop(columns=["metric", INTERVAL, VALIDATION], errors="ignore"),
        by_query=by_query(run.metrics),
        circumstances=circumstances(run.metrics),
        curves=[line for line in curves if line],
        samples=for_reading(run.samples),
        summary=flattened(run.summary),
    )
    with replacing(path) as draft:
        draft.write_text(page, encoding="utf-8")


def _stages(history: Sequence[Mapping[str, Any]]) -> dict[str, list[Mapping[str, Any]]]:
    """Each stage's rows, with epochs counted from its start."""
    stages: dict[str, list[Mapping[str, Any]]] = {}
    began = 0.0
    for stage, group in groupby(history, lambda row: row.get("stage", "main")):
        stages[stage] = [{**row, "epoch": row["epoch"] - began} for row in group]
        began += stages[stage][-1]["epoch"]
    return stages


def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("kgdgl.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cell=cell, records=records)
    return environment.get_template("report.html")
