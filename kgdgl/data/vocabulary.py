"""Names and their ids."""

import bisect
import contextlib
import dataclasses
import functools
import itertools
import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from kgdgl.data.titles import NOBODY, SEVERAL, Titles
from kgdgl.errors import InputError, suggestion
from kgdgl.tables.spelling import may_hold, other_spellings, qualified, spelled, spelling

if TYPE_CHECKING:
    import pandas as pd

UNKNOWN = -1
_NAMES_HASHED_PER_SEARCH = 400  # a binary search takes as long as hashing this many names
_COMPARED = 5000  # how many names a mistyped one is compared with
_SORTING = threading.Lock()


class SharedName(InputError):
    """A name stands for entities of several types, and nothing says which is meant."""


@dataclass(frozen=True, eq=False, repr=False)
class Vocabulary:
    """Names numbered from 0. With types, a name is unique only within its type.

    types: the sorted type names; type_ids: [N], ascending; titles: [N], null where there is none.
    signatures: for relations between typed entities, [N, 2]: the type of head and tail, -1 if several.
    feature_columns: the names of the columns that gave the entities their features, in order.
    """

    names: pa.Array
    types: tuple[str, ...] = ()
    type_ids: np.ndarray | None = None
    titles: pa.Array | None = None
    signatures: np.ndarray | None = None
    sorted_ids: np.ndarray | None = None
    feature_columns: tuple[str, ...] = ()

    @classmethod
    def of(cls, names: Iterable[Any]) -> Self:
        """Distinct names, numbered in the order given."""
        return cls(_texts(names).combine_chunks())

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Vocabulary({len(self):,} names, types={self.types})"

    def id(self, name: Any, what: str = "entity", type: str | None = None) -> int:
        """The id of a name, a (type, name) pair or a "type::name"; failing those, of a unique title.

        `type` settles what types share.
        """
        if isinstance(name, tuple) and len(name) == 2:
            found = [i for i in self._search(spelling(name[1])) if self.type_of(i) == name[0]]
        else:
            found = self._search(spelling(name)) or self._qualified(spelling(name))
        if not found and self.titles is not None:
            holders = self._titles.holders(qualified(name)).tolist()
            found = [i for i in holders if self.type_of(i) == type] or holders
            found = found if len(found) == 1 else []
        if not found:
            raise InputError(self.unknown(name, what))
        return self._only([i for i in found if self.type_of(i) == type] or found)

    def ids(self, names: Any, types: Any = None, where: Callable[[int], str] | None = None) -> np.ndarray:
        """The id of each name, -1 where it is unknown. `types` is one type, or one (or None) per name.

        where: a row's file and line, for the message about a name that types share.
        """
        names = _texts(names)
        if len(names) * _NAMES_HASHED_PER_SEARCH < len(self):
            asked = enumerate(zip(names.to_pylist(), self._type_codes(types, len(names)), strict=True))
            return np.array([self._searched(name, code, where, row) for row, (name, code) in asked], np.int32)
        if not self.types:
            return self._untyped_ids(names)
        wanted = self._type_codes(types, len(names))
        found = np.full(len(names), UNKNOWN, np.int32)
        for code, (start, end) in enumerate(zip(self.offsets[:-1], self.offsets[1:], strict=True)):
            rows = np.flatnonzero((wanted == code) | (wanted == len(self.types)))
            ids = _positions(names.take(rows), self.names[start:end])
            rows, ids = rows[ids >= 0], start + ids[ids >= 0]
            if (shared := found[rows] >= 0).any():
                row = int(rows[shared][0])
                self._searched(names[row].as_py(), len(self.types), where, row)
            found[rows] = ids
        missed = np.flatnonzero(found < 0)
        for row in missed[np.asarray(pc.match_substring(names.take(missed), "::"), bool)]:
            found[row] = next(iter(self._qualified(names[row].as_py())), UNKNOWN)
        return found

    def respelled(self, names: pa.ChunkedArray) -> pa.ChunkedArray:
        """`names`, with a whole number spelled as it is here: 12347 or 12347.0."""
        if not may_hold(pa.chunked_array([self.names, *names.chunks]), b".0"):
            return names
        ids = self.ids(names)
        return pc.coalesce(pa.chunked_array([self.names.take(pa.array(ids, mask=ids < 0))]), names)

    def meant(self, names: Any, types: Any = None, where: Callable[[int], str] | None = None) -> np.ndarray:
        """`ids` for what a user asks about, where a unique title may stand for a name."""
        names = _texts(names)
        return self.completed(self.ids(names, types, where), names, types)

    def completed(self, ids: np.ndarray, names: Any, types: Any = None) -> np.ndarray:
        """`ids`, with each unknown one that its name settles as a title."""
        if self.titles is None or (ids != UNKNOWN).all():
            return ids
        titles = pc.if_else(ids == UNKNOWN, _texts(names), "")
        return np.where(ids == UNKNOWN, self.by_title(titles, types).clip(UNKNOWN), ids).astype(np.int32)

    def by_title(self, titles: Any, types: Any = None) -> np.ndarray:
        """`Titles.ids`. Where names are numbers, a number is a new name, though a film be called 1984."""
        titles = _texts(titles)
        found = self._titles.ids(titles, self._type_codes(types, len(titles)))
        numbers = (found != UNKNOWN) & np.asarray(pc.ascii_is_decimal(titles), bool)
        if numbers.any() and pc.any(pc.ascii_is_decimal(self.names)).as_py():
            found[numbers] = UNKNOWN
        return found

    def by_sole_title(self, titles: Any, what: str, types: Any = None) -> np.ndarray:
        """`by_title`, where a shared title raises: an unknown name may be passed over, but not that."""
        found = self.by_title(titles, types)
        for row in np.flatnonzero(found == SEVERAL)[:1].tolist():
            raise InputError(self.unknown(titles[row].as_py(), what))
        return found

    def positions_of(self, other: "Vocabulary") -> np.ndarray:
        """The id here of each of another vocabulary's names, or -1."""
        return self.ids(other.names, other.types_of(np.arange(len(other)))).astype(np.int64)

    def has_any(self, names: Iterable[str], titles: bool = False) -> bool:
        names = list(names)
        if any(self._search(name) or self._qualified(name) for name in names):
            return True
        if not titles or self.titles is None or not names:
            return False
        return bool((self._titles.ids(_texts(names), self._type_codes(None, len(names))) != NOBODY).any())

    def require(self, names: Any, what: str = "entity") -> np.ndarray:
        """The id of each name or unique title. An unknown one raises."""
        names = _texts(names)
        ids = self.meant(names)
        if (ids < 0).any():
            raise InputError(self.unknown(names[int(ids.argmin())].as_py(), what))
        return ids

    def unknown(self, name: Any, what: str) -> str:
        """The message for an unknown name, with the nearest known ones."""
        name = qualified(name)
        bare = name.rpartition("::")[2]
        if self.types and (namesakes := self._search(bare)):
            known = (repr(qualified((self.type_of(i), bare))) for i in namesakes)
            return f"Unknown {what} {name!r}. Did you mean {' or '.join(known)}?"
        if self.titles is not None and len(holders := self._titles.holders(name)):
            shown = ", ".join(map(repr, self._full_names(holders[:5]))) + ", ..." * (len(holders) > 5)
            return f"The {what} {name!r} is the title of {shown}. Give the name of the one that you mean."
        start = max(0, min(self._position(name) - _COMPARED // 2, len(self) - _COMPARED))
        nearby = self.names.take(self._order[start : start + _COMPARED]).to_pylist()
        return (
            f"Unknown {what} {name!r}.{suggestion(name, nearby) or suggestion(name, self._titles_like(name))}"
        )

    def names_of(self, ids: Any) -> np.ndarray:
        return _taken(self.names, ids)

    def type_of(self, id: int) -> str | None:
        return None if self.type_ids is None else self.types[self.type_ids[id]]

    def types_of(self, ids: Any) -> np.ndarray | None:
        return None if self.type_ids is None else np.array(self.types, object)[self.type_ids[np.asarray(ids)]]

    def titles_of(self, ids: Any) -> np.ndarray | None:
        return None if self.titles is None else _taken(self.titles, ids)

    def of_type(self, type: str) -> np.ndarray:
        """The ids of all names of one type."""
        if type not in self.types:
            cure = f"The types are {', '.join(self.types)}." if self.types else "The data has no types."
            raise InputError(f"Unknown type {type!r}. {cure}")
        code = self.types.index(type)
        return np.arange(self.offsets[code], self.offsets[code + 1], dtype=np.int32)

    @functools.cached_property
    def offsets(self) -> np.ndarray:
        """The first id of each type, then the number of names. Without types, [0, N]."""
        if self.type_ids is None:
            return np.array([0, len(self)])
        return np.searchsorted(self.type_ids, np.arange(len(self.types) + 1))

    def frame(self, ids: Any = None) -> "pd.DataFrame":
        """The columns name and, where there are any, type and title."""
        import pandas as pd

        ids = np.arange(len(self)) if ids is None else ids
        columns = {"name": self.names_of(ids), "type": self.types_of(ids), "title": self.titles_of(ids)}
        return pd.DataFrame({name: values for name, values in columns.items() if values is not None})

    def titled(self, titles: pa.Array) -> Self:
        """A copy with these titles, and its own where they are null."""
        titles = titles if self.titles is None else pc.coalesce(titles, self.titles)
        return self if titles.null_count == len(self) else dataclasses.replace(self, titles=titles)

    def to_table(self) -> pa.Table:
        """Everything, with the sort order, so that a loaded vocabulary answers without building an index."""
        columns = {"name": self.names, "sorted_id": self._order, "type": self.type_ids, "title": self.titles}
        if self.signatures is not None:
            columns |= {"head_type": self.signatures[:, 0], "tail_type": self.signatures[:, 1]}
        present = {name: values for name, values in columns.items() if values is not None}
        metadata = {"types": json.dumps(self.types), "feature_columns": json.dumps(self.feature_columns)}
        return pa.table(present, metadata=metadata)

    @classmethod
    def from_table(cls, table: pa.Table) -> Self:
        """The inverse of `to_table`. It checks the table, which may come from a damaged file."""
        try:
            held = {name: table[name].combine_chunks() for name in table.column_names}
            ids = {name: held[name].cast(pa.int32()).to_numpy() for name in held.keys() - {"name", "title"}}
            signatures = np.stack([ids["head_type"], ids["tail_type"]], 1) if "head_type" in ids else None
            types = tuple(json.loads(table.schema.metadata[b"types"]))
            found = cls(held["name"], types, ids.get("type"), held.get("title"), signatures, ids["sorted_id"])
            if found._is_sound():
                columns = json.loads(table.schema.metadata.get(b"feature_columns", "[]"))
                return dataclasses.replace(found, feature_columns=tuple(map(str, columns)))
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError("A table of names is damaged. Restore the saved model, or train it again.")

    def _is_sound(self) -> bool:
        if self.names.type != pa.string() or self.names.null_count:
            return False
        if self.titles is not None and self.titles.type != pa.string():
            return False
        if (self._order < 0).any() or (self._order >= len(self)).any():
            return False
        if self.type_ids is None:
            return not self.types
        return bool((np.diff(self.type_ids, prepend=0, append=len(self.types) - 1) >= 0).all())

    @functools.cached_property
    def _titles(self) -> Titles:
        assert self.titles is not None
        return Titles.of(self.titles, self.types, self.type_ids)

    def _titles_like(self, text: str) -> list[str]:
        if self.titles is None:
            return []
        alike = self.titles.filter(pc.starts_with(self.titles, text[:3], ignore_case=True))
        return alike[:_COMPARED].unique().to_pylist()

    def _full_names(self, ids: np.ndarray) -> list[str]:
        names = zip(ids.tolist(), self.names_of(ids), strict=True)
        return [qualified((self.type_of(i), name)) if self.types else name for i, name in names]

    @property
    def _order(self) -> np.ndarray:
        """The ids in the order of their names: the index, which is built once, and which copies share."""
        with _SORTING if self.sorted_ids is None else contextlib.nullcontext():
            if self.sorted_ids is None:
                object.__setattr__(
                    self, "sorted_ids", pc.sort_indices(self.names).to_numpy().astype(np.int32)
                )
        return cast(np.ndarray, self.sorted_ids)

    def _position(self, name: str) -> int:
        return bisect.bisect_left(self._order, name, key=lambda i: self.names[i].as_py())

    def _untyped_ids(self, names: pa.ChunkedArray) -> np.ndarray:
        ids = _positions(names, self.names).copy()
        missed = np.flatnonzero(ids < 0)
        if len(missed) and may_hold(pa.chunked_array([self.names, *names.chunks]), b".0"):
            ids[missed] = _positions(other_spellings(names.take(missed)), self.names)
        return ids

    def _search(self, name: str) -> list[int]:
        """Without types, a whole number is found with or without the ".0" that pandas writes."""
        found = self._exactly(name)
        if found or self.types or not name[-1:].isdigit():
            return found
        return self._exactly(other_spellings(pa.array([name]))[0].as_py())

    def _exactly(self, name: str) -> list[int]:
        start = self._position(name)
        nearby = self._order[start : start + max(1, len(self.types))].tolist()
        return list(itertools.takewhile(lambda i: self.names[i].as_py() == name, nearby))

    def _searched(self, name: str, code: int, where: Callable[[int], str] | None, row: int) -> int:
        found = self._search(name)
        if self.type_ids is not None:
            found = [i for i in found if code in (len(self.types), self.type_ids[i])] or self._qualified(name)
        return self._only(found, f"{where(row)}: " if where and found[1:] else "") if found else UNKNOWN

    def _qualified(self, name: str) -> list[int]:
        type, _, bare = name.partition("::")
        return [i for i in self._search(bare) if self.type_of(i) == type]

    def _only(self, found: list[int], place: str = "") -> int:
        if len(found) > 1:
            name, types = self.names[found[0]].as_py(), [str(self.type_of(i)) for i in found]
            raise SharedName(
                f"{place}{name!r} is the name of a {' and of a '.join(types)}. "
                f"Write {f'{types[0]}::{name}'!r}, or add a type column."
            )
        return found[0]

    def _type_codes(self, types: Any, count: int) -> np.ndarray:
        """Each row's type id: -1 for an unknown type, len(self.types) for any."""
        if types is None or not self.types:
            return np.full(count, len(self.types))
        if isinstance(types, str):
            return np.full(count, self.types.index(types) if types in self.types else UNKNOWN)
        types = types if isinstance(types, pa.Array | pa.ChunkedArray) else pa.array(types, pa.string())
        codes = pc.index_in(types, value_set=pa.array([*self.types, None], pa.string()), skip_nulls=False)
        return codes.fill_null(UNKNOWN).to_numpy()


def _positions(names: pa.ChunkedArray, among: pa.Array) -> np.ndarray:
    if not len(names):
        return np.empty(0, np.int32)
    return np.array(pc.index_in(names, value_set=among).fill_null(UNKNOWN), np.int32)


def _texts(names: Any) -> pa.ChunkedArray:
    """Arrow arrays come from our readers, already spelled; anything else comes from a user."""
    if isinstance(names, pa.ChunkedArray):
        return names
    if isinstance(names, pa.Array):
        return pa.chunked_array([names])
    if isinstance(names, np.ndarray) and names.dtype.kind in "iuU":
        return spelled(pa.chunked_array([pa.array(names).cast(pa.string())]))
    return pa.chunked_array([list(map(qualified, names))], pa.string())


def _taken(values: pa.Array, ids: Any) -> np.ndarray:
    ids = np.asarray(ids, np.int64)
    return values.take(ids.ravel()).to_numpy(zero_copy_only=False).reshape(ids.shape)
