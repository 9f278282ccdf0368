"""Any source of rows, as columns with roles."""

import logging
import lzma
import zipfile
import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.delimited import read_delimited
from kgdgl.tables.folders import RDF, data_files, listed, path_of, suffix
from kgdgl.tables.grid import Grid
from kgdgl.tables.header import with_header
from kgdgl.tables.rdf import read_rdf
from kgdgl.tables.roles import REST, Layout, is_called, names_an_amount
from kgdgl.tables.spreadsheets import read_spreadsheet
from kgdgl.tables.typed_cells import frame_grid, read_arrays, read_json, read_parquet

logger = logging.getLogger("kgdgl")

_SAMPLE = 100
_READERS = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_spreadsheet),
    **dict.fromkeys(RDF, read_rdf),
    ".npz": read_arrays,
}


class Table(dict[str, Column]):
    """Columns by role. `others` are the rest of a wide table; `named` says whether there was a header."""

    origin: str
    others: Sequence[Column] = ()
    named: bool = False
    width: int = 0

    @property
    def rows(self) -> int:
        return len(next(iter(self.values())))


def read_table(source: Source, layout: Layout, strict: bool = False) -> Table:
    """The columns of a file or frame. strict: it must have rows, and every column that the user named."""
    grid = with_header(_grid(source, layout), layout)
    if not len(grid) and (strict or grid.header is None):
        raise InputError(f"{grid.origin} has no rows. Check the export that wrote it.")
    used = [i for i in range(len(grid.cells)) if not _is_padding(grid, i, layout)]
    if grid.header is None or (layout.positions and not layout.is_header(grid.header)):
        found = _by_position(grid, layout, used)
    else:
        found = _by_name(grid, grid.header, layout, used)
    for role, name in layout.chosen.items() if strict and grid.header else ():
        if not name.isdecimal() and not (role in found and is_called(grid.column(found[role]).name, name)):
            raise _unsettled(grid, role, f"no column is called {name!r}")
    if grid.header:
        found |= layout.spare_columns({i: grid.header[i] for i in used if i not in found.values()})
    table = Table({role: grid.column(position) for role, position in found.items()})
    table.origin, table.named, table.width = grid.origin, grid.header is not None, len(used)
    table.others = [grid.column(i) for i in used if layout.wide and i not in found.values()]
    return table


def _grid(source: Source, layout: Layout) -> Grid:
    path = path_of(source)
    if path is None:
        return frame_grid(source, layout)
    if path.is_dir():
        raise InputError(f"{path} is a folder, with {listed(data_files(path))}. Give one file.")
    if not path.is_file():
        raise InputError(f"{path} is a pipe or a device, which cannot be read twice. Save it to a file.")
    if (kind := suffix(path)) in (".zip", ".tar", ".tgz", ".pt", ".pkl", ".npy"):
        raise InputError(f"{path} is a {kind} file. Give text, a spreadsheet, Parquet or RDF.")
    try:
        return _READERS.get(kind, read_delimited)(path, layout)
    except InputError:
        raise
    except (OSError, EOFError, ValueError, zlib.error, lzma.LZMAError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} cannot be read ({error}). Check that it is whole and readable.") from None


def _is_padding(grid: Grid, position: int, layout: Layout) -> bool:
    """Whether a column is nameless and empty, or the row numbers that pandas and R write."""
    cells, name = grid.cells[position], grid.header[position] if grid.header else ""
    if len(grid.cells) <= len(layout.required) or name not in ("", "Unnamed: 0"):
        return False
    if position == 0 and grid.header:
        return not layout.wide or layout.is_header(grid.header)
    # Ids may count 0, 1, 2 for a while too, by chance.
    if position == 0 and layout.known is None and len(grid) >= (20 if layout.unnamed else 2):
        rows = [*range(min(len(grid), _SAMPLE)), len(grid) - 1]
        if all(str(cells[row].as_py()).removesuffix(".0") == str(row) for row in rows):
            logger.info("%s: the first column numbers the rows, and is left out.", grid.origin)
            return True
    return len(cells) > 0 and cells[0].as_py() == "" and cells.unique().to_pylist() == [""]


def _by_position(grid: Grid, layout: Layout, used: list[int]) -> dict[str, int]:
    # Positions describe the training files. A list of names has only one column to choose.
    if (positions := layout.positions) and not len(used) == len(layout.required) == 1:
        if not all(0 <= position < len(grid.cells) for position in positions.values()):
            raise InputError(f"{grid.origin} has columns 1 to {len(grid.cells)}. Correct --columns.")
        return positions
    roles = layout.required + layout.unnamed
    if len(used) < len(layout.required) or (len(used) > len(roles) and not layout.wide):
        cure = f"Add a header, or say which is which, as in --columns {layout.in_order}."
        cure += f" If each row lists a user's items, give --columns item={REST}." * layout.may_list
        raise InputError(
            f"{grid.column(0).where(0)}: expected the columns {', '.join(layout.required)} but found "
            f"{len(used)}: {repr(grid.first_row())[:200]}. "
            + (cure if len(used) > len(roles) else "Separate them with tabs, commas or semicolons.")
        )
    return dict(zip(roles, used, strict=False))


def _by_name(grid: Grid, header: Sequence[str], layout: Layout, used: list[int]) -> dict[str, int]:
    """Required roles without a name go to the remaining columns, in order, if there is no other way."""
    candidates, key = layout.candidates(header), layout.required[0]
    if layout.known is not None and key != "head" and key not in layout.chosen:
        taken = {columns[0] for role, columns in candidates.items() if role in layout.required[1:]}
        if best := _key_column(grid, candidates.get(key, []), [i for i in used if i not in taken], layout):
            candidates = {role: columns for role, columns in candidates.items() if columns != best} | {
                key: best
            }
    for role, columns in candidates.items():
        if len(columns) > 1 and role in (*layout.required, "rating"):
            rivals = " and ".join(repr(header[i]) for i in columns)
            raise _unsettled(grid, role, f"{rivals} could each be the {role}")
    found = {role: columns[0] for role, columns in candidates.items()}
    missing = [role for role in layout.required if role not in found]
    free = [i for i in used if missing and i not in found.values() and not names_an_amount(header[i])]
    if len(free) != len(missing) and not (layout.wide and len(layout.required) == 1 and free[:1] == [0]):
        raise _unsettled(grid, missing[0], f"no column is called {missing[0]}")
    for role, position in zip(missing, free, strict=False):
        logger.info("%s: the column %r is read as the %s.", grid.origin, header[position], role)
        found[role] = position
    return found


def _key_column(grid: Grid, named: list[int], free: list[int], layout: Layout) -> list[int]:
    """The column with the most known names, if any. One called just "id" may only number the rows."""

    def known(position: int) -> int:
        top = Column("", grid.cells[position][:_SAMPLE], str)
        names = [] if pa.types.is_nested(top.values.type) else top.texts().unique().to_pylist()
        return sum(layout.knows([name]) for name in names)

    vague = all(grid.column(i).name.lower() in ("id", "name") for i in named)
    if len(named) == 1 and not vague:
        return named
    needed = min(len(grid), _SAMPLE) / 2 if named else 0
    fitting = list(filter(known, named))
    rivals = [i for i in free[:8] if vague and i not in named and known(i) > needed]
    # A few row numbers may be names by chance, so they give way to text that holds twice as many.
    fitting += [i for i in rivals if not fitting or np.isnan(grid.column(i).numbers_or_nan()).any()]
    return sorted(fitting, key=lambda i: known(i) * (2 if i in named else 1), reverse=True)[:1]


def _unsettled(grid: Grid, role: str, problem: str) -> InputError:
    seen = ", ".join(map(repr, (grid.header or ())[:30]))
    return InputError(
        f"{grid.origin}: {problem}. Its columns are {seen}. Name it with --columns {role}=NAME."
    )
