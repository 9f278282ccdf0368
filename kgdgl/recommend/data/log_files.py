"""A file or a folder of interactions, as columns with roles."""

import logging
import re
from pathlib import Path

import numpy as np

from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.folders import data_files, folder_of, listed, split_files, stem, suffix
from kgdgl.tables.reading import Table, read_table
from kgdgl.tables.roles import Columns, Layout

logger = logging.getLogger("kgdgl")

INTERACTIONS = Layout(
    ("user", "item"),
    ("rating", "label", "weight", "event", "quantity", "dislike", "time"),
    ("rating", "time"),
    spare={
        "title": "itemname productname itemtitle producttitle movietitle booktitle artistname trackname "
        "itemdescription productdescription description title name"
    },
)


def read_log(source: Source, columns: Columns, strict: bool) -> Table:
    layout, folder = INTERACTIONS.choosing(columns), folder_of(source)
    table = _joined(folder, layout) if folder else _read(source, layout, strict)
    if not table.rows:
        raise InputError(f"{table.origin} has no rows. Check the export that wrote it.")
    return table


def interaction_files(folder: Path) -> list[Path]:
    """A folder's files, but for a graph, links or a catalogue that lie beside the interactions."""
    beside = (
        r"(kg|kg_final|triples|graph|links?|item_index2entity_id|items|catalog(ue)?|names|types|features)"
    )
    files = data_files(folder, (".inter",))
    return [
        path
        for path in files
        if not re.fullmatch(beside, stem(path)) and suffix(path) not in (".kg", ".link")
    ]


def _read(source: Source, layout: Layout, strict: bool) -> Table:
    """Without a header, a third column is a label if it holds only -1, 0 and 1, or events if words."""
    table = read_table(source, layout, strict=strict)
    table["user"].refuse_summaries()
    if not table.named and not layout.positions and "rating" in table:
        numbers = table["rating"].numbers_or_nan()
        if np.isin(numbers, (-1, 0, 1)).all():
            table["label"] = table.pop("rating")
        elif np.isnan(numbers).all():
            dated = re.match(r"\d", table["rating"].texts()[0].as_py())
            table["time" if dated else "event"] = table.pop("rating")
        elif "time" not in table and np.nanmin(numbers) > 1e8:
            table["time"] = table.pop("rating")
    return table


def _joined(folder: Path, layout: Layout) -> Table:
    files = interaction_files(folder)
    files = [split["train"]] if (split := split_files(files)) else files
    tables = [_read(path, layout, strict=False) for path in files if path.stat().st_size]
    tables = [table for table in tables if table.rows]
    if not tables:
        raise InputError(f"{folder} has no interactions: {listed(files)}. Give their file or folder.")
    if not all("title" in table for table in tables):
        for table in tables:
            table.pop("title", None)
    for table in tables:
        if table.keys() != tables[0].keys() or table.named != tables[0].named:
            seen = (
                f"{each.origin} has {', '.join(column.name for column in each.values())}"
                for each in (tables[0], table)
            )
            raise InputError(f"The files of a folder must have the same columns, but {' and '.join(seen)}.")
    logger.info("%s: reading %s.", folder, listed(files))
    joined = Table({role: Column.joined([table[role] for table in tables]) for role in tables[0]})
    joined.origin = str(folder)
    return joined
