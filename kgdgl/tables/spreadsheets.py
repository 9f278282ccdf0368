"""The sheet of a workbook that holds the table."""

import dataclasses
from pathlib import Path

from kgdgl.errors import InputError
from kgdgl.tables.grid import Grid
from kgdgl.tables.roles import Layout
from kgdgl.tables.rows import SAMPLE, Start, filled
from kgdgl.tables.spelling import cell_text


def read_spreadsheet(path: Path, layout: Layout) -> Grid:
    """The one sheet that has the columns wanted, or the only sheet."""
    import python_calamine

    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    except python_calamine.CalamineError as error:
        raise InputError(f"{path} is not a readable spreadsheet ({error}). Save it again.") from None
    tables = []
    for sheet in sheets:
        cells = sheet.to_python(skip_empty_area=False)
        if rows := [
            row for row in enumerate((list(map(cell_text, row)) for row in cells), 1) if filled(row[1])
        ]:
            tables.append((Start.of(rows[:SAMPLE], layout, f"{path}, sheet {sheet.name}"), rows, cells))
    fitting = [table for table in tables if table[0].header] or tables
    if len(fitting) != 1:
        seen = "; ".join(start.origin for start, *_ in fitting) or "it is empty"
        raise InputError(f"{path} must have one sheet with the columns {', '.join(layout.required)}: {seen}.")
    ((start, rows, cells),) = fitting
    typed = any(isinstance(cell, str) and cell[-4:-3] == "." for row in cells for cell in row)  # as in 1.250
    return dataclasses.replace(start.grid(rows), unit="row", decimal=not typed)
