"""Any source of rows, as columns with roles."""

import logging
import lzma
import zipfile
import zlib
from collections.abc import Sequence

import pyarrow as pa

from kgdgl.errors import InputError
from kgdgl.tables.column import Column, Source
from kgdgl.tables.delimited import read_delimited
from kgdgl.tables.folders import RDF, data_files, listed, path_of, suffix
from kgdgl.tables.frames import frame_grid, read_arrays, read_json_lines, read_parquet
from kgdgl.tables.grid import Grid
from kgdgl.tables.header import with_header
from kgdgl.tables.rdf import read_rdf
from kgdgl.tables.roles import REST, Layout, bare, names_an_amount
from kgdgl.tables.spreadsheets import read_spreadsheet

logger = logging.getLogger("kgdgl")

_SAMPLE = 100
_READERS = {
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), read_json_lines),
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
    used = [position for position in range(len(grid.cells)) if not _is_padding(grid, position, layout)]
    found = _by_position(grid, layout, used) if grid.header is None else _by_name(grid, layout, used)
    if strict and grid.header is not None:
        _check_chosen(grid, layout, found)
    table = Table({role: grid.column(position) for role, position in found.items()})
    table.origin, table.named, table.width = grid.origin, grid.header is not None, len(used)
    table.others = [
        grid.column(position) for position in used if layout.wide and position not in found.values()
    ]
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
    if len(grid.cells) <= len(layout.required) or (
        grid.header and grid.header[position] not in ("", "Unnamed: 0")
    ):
        return False
    cells = grid.cells[position]
    if position == 0 and grid.header:
        return not layout.wide or bool(layout.candidates(grid.header).keys() >= set(layout.required))
    if position == 0 and layout.known is None and _numbers_rows(grid.column(0), 20 if layout.unnamed else 2):
        logger.info("%s: the first column numbers the rows, and is left out.", grid.origin)
        return True
    return all(cell == "" for cell in cells[:10].to_pylist()) and cells.unique().to_pylist() == [""]


def _numbers_rows(column: Column, fewest: int) -> bool:
    """Whether a column counts 0, 1, 2 and on, for longer than a column of ids would by chance."""
    top = Column("", column.values[:_SAMPLE], str).texts().to_pylist()
    if len(top) < fewest or top != list(map(str, range(len(top)))):
        return False
    return column.texts()[-1].as_py() == str(len(column) - 1)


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


def _by_name(grid: Grid, layout: Layout, used: list[int]) -> dict[str, int]:
    header = grid.header or ()
    candidates = layout.candidates(header)
    if layout.positions and not layout.is_header(header):
        return _by_position(grid, layout, used)
    key = layout.required[0]
    if layout.known is not None and key != "head" and key not in layout.chosen:
        taken = {columns[0] for role, columns in candidates.items() if role in layout.required[1:]}
        free = [position for position in used if position not in taken]
        if best := _key_column(grid, candidates.get(key, []), free, layout):
            candidates = {role: columns for role, columns in candidates.items() if columns != best}
            candidates[key] = best
    for role, columns in candidates.items():
        if len(columns) > 1 and (role in layout.required or role == "rating"):
            raise _unsettled(
                grid, role, f"{' and '.join(repr(header[i]) for i in columns)} could each be the {role}"
            )
    found = {role: columns[0] for role, columns in candidates.items()}
    return found | _left_over(
        grid, layout, found, [position for position in used if position not in found.values()]
    )


def _left_over(grid: Grid, layout: Layout, found: dict[str, int], free: list[int]) -> dict[str, int]:
    """Required roles without a name go to the remaining columns, in order, if there is no other way."""
    header = grid.header or ()
    missing = [role for role in layout.required if role not in found]
    if not missing:
        return {}
    free = [position for position in free if not names_an_amount(header[position])]
    first_is_key = layout.wide and len(layout.required) == 1 and free[:1] == [0]
    if len(free) != len(missing) and not first_is_key:
        raise _unsettled(grid, missing[0], f"no column is called {missing[0]}")
    guessed = dict(zip(missing, free, strict=False))
    for role, position in guessed.items():
        logger.info("%s: the column %r is read as the %s.", grid.origin, header[position], role)
    return guessed


def _key_column(grid: Grid, named: list[int], free: list[int], layout: Layout) -> list[int]:
    """The column of known names, as a list of one; empty if their share settles nothing.

    A column called just "id" may be a row number, and gives way to one of text that holds far more.
    """
    vague = all(grid.column(position).name.lower() in ("id", "name") for position in named)
    if len(named) == 1 and not vague:
        return named

    def claim(position: int) -> int:
        top = Column("", grid.cells[position][:_SAMPLE], str)
        if pa.types.is_nested(top.values.type):
            return 0
        count = sum(layout.knows([name]) for name in top.texts().unique().to_pylist())
        if position in named or not named:
            return 2 * count
        return count if 2 * count > len(top) and not top.is_numeric() else 0

    best = max(named + free[:8] if vague else named, key=claim, default=None)
    return [best] if best is not None and claim(best) else []


def _check_chosen(grid: Grid, layout: Layout, found: dict[str, int]) -> None:
    for role, name in layout.chosen.items():
        held = bare((grid.header or ())[found[role]]) if role in found else ""
        if not name.isdecimal() and held.casefold() != bare(name).casefold():
            raise _unsettled(grid, role, f"no column is called {name!r}")


def _unsettled(grid: Grid, role: str, problem: str) -> InputError:
    seen = ", ".join(map(repr, (grid.header or ())[:30]))
    return InputError(
        f"{grid.origin}: {problem}. Its columns are {seen}. Name it with --columns {role}=NAME."
    )
