"""A catalogue's cells as text, which a model keeps for `where`."""

import json

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from kgdgl.errors import InputError
from kgdgl.recommend.data.catalogue.item_tables import ITEM, TITLE, ItemColumn, ItemTables
from kgdgl.recommend.data.catalogue.lists import parts_of
from kgdgl.tables.column import Column
from kgdgl.tables.roles import bare


def packed(tables: ItemTables) -> np.ndarray:
    """The bytes of a Parquet file, which lie unread in a saved model until a filter wants a column.

    It has a row for each item, whose cells are lists, since an item may have had several rows.
    """
    columns, aliases = {ITEM: tables.items.names}, dict.fromkeys(tables.keys, ITEM)
    for name, found in tables.columns.items():
        if (cells := cells_of(found, name)) is not None:
            order = np.argsort(cells.items, kind="stable")
            offsets = np.searchsorted(cells.items[order], np.arange(len(tables.items) + 1)).astype(np.int32)
            columns[name] = pa.ListArray.from_arrays(
                offsets, cells.column.values.take(order).combine_chunks()
            )
            aliases |= {bare(found.column.name): name} if name == TITLE else {}
    sink, table = pa.BufferOutputStream(), pa.table(columns, metadata={"aliases": json.dumps(aliases)})
    pq.write_table(table, sink, compression="lz4", write_statistics=False)
    return np.frombuffer(sink.getvalue(), np.uint8).copy()


def cells_of(found: ItemColumn, name: str) -> ItemColumn | None:
    """The column as text, with a row for each part of a cell that is a list by its type. None for records."""
    column, items = found
    if column.name.endswith("_seq") and name != TITLE:
        lists = pc.utf8_split_whitespace(column.texts())
    elif pa.types.is_nested(kind := column.values.type):
        if pa.types.is_struct(kind) or pa.types.is_map(kind) or not _is_plain(kind.value_type):
            return None
        lists = column.values
    else:
        return ItemColumn(Column(name, column.texts(), column.where), items)
    rows, parts = parts_of(lists.combine_chunks())
    return ItemColumn(
        Column(name, pa.chunked_array([parts]), lambda row: column.where(rows[row])), items[rows]
    )


class Cells:
    """What `packed` wrote. names: the column that each name, or other name, stands for."""

    def __init__(self, held: np.ndarray) -> None:
        try:
            self._file = pq.ParquetFile(pa.BufferReader(pa.py_buffer(held)))
            schema = self._file.schema_arrow
            self.names = json.loads(schema.metadata[b"aliases"]) | {name: name for name in schema.names}
        except (pa.ArrowException, OSError, KeyError, TypeError, ValueError):
            raise InputError(
                "The model's catalogue is damaged. Restore the model, or train it again."
            ) from None

    def column(self, name: str) -> tuple[pa.Array, pa.Array]:
        """The item and the text of each cell."""
        table = self._file.read(list({ITEM, name}))
        items, cells = table[ITEM].combine_chunks(), table[name].combine_chunks()
        return (
            (items, items) if name == ITEM else (items.take(pc.list_parent_indices(cells)), cells.flatten())
        )


def _is_plain(kind: pa.DataType) -> bool:
    return not pa.types.is_nested(kind) and not pa.types.is_floating(kind)
