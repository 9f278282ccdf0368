"""The roles that columns play, their usual names, and which roles each kind of table has."""

import dataclasses
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol, Self

from kgdgl.errors import InputError, suggestion

Columns = str | Iterable[str] | Mapping[str, object]

_HEADS = "head subject source src from h s subj entity1 node1 start"
_TAILS = "tail object target dst to t o obj entity2 node2 end destination"
_ITEMS = "item product sku movie film artist book song track article asin isbn game video business"
_RATERS = "star user customer review my book movie film"  # a product_rating is everyone's mean
_OCCASIONS = "invoice order purchase transaction sale sales event review rating interaction click visit"


def _with(names: str, ending: str) -> str:
    return " ".join(name + ending for name in names.split())


# Semicolons part ranks: a column of an earlier rank wins, and two of one rank are ambiguous.
_USUAL = {
    "head": f"{_HEADS} xid headentity sourcenode; {_with(_HEADS, 'name')} xname",
    "relation": "relation predicate rel r p pred relationship metaedge; relationtype edgetype etype "
    "relationname property edge; type label",
    "tail": f"{_TAILS} yid tailentity targetnode; {_with(_TAILS, 'name')} yname",
    "head_type": f"{_with(_HEADS, 'type')} xtype",
    "tail_type": f"{_with(_TAILS, 'type')} ytype",
    "head_neg": "headneg headnegatives",
    "tail_neg": "tailneg tailnegatives",
    "user": "user uid customer visitor member client shopper reviewer; username account; session",
    "item": f"item iid itemindex; {_ITEMS} stockcode; itemname productname",
    "rating": f"rating; stars score; ratings overall reviewscore {_with(_RATERS, 'rating')}",
    "label": "label; liked like clicked click",
    "weight": "weight; plays playcount count",
    "quantity": "quantity qty; units quantityordered orderquantity orderqty",
    "dislike": "disliked dislike isdisliked returned isreturn isreturned refunded isrefunded",
    "event": "event eventtype action behavior behaviour behaviortype eventname; interaction interactiontype",
    "time": "timestamp; time datetime ts eventtime createdat; date day; "
    f"{_with(_OCCASIONS, 'date')} {_with(_OCCASIONS, 'time')} {_with(_OCCASIONS, 'timestamp')} "
    "unixreviewtime unixtime orderedat purchasedat ratedat viewedat playedat",
    "entity": "entity node; id identifier; name",
    "key": f"entity item; {_ITEMS} node; id identifier key",
    "type": "type entitytype nodetype ntype; kind",
    "title": "title; name displayname; label",
    "class": "label class; category y target",
}
ROLES = tuple(_USUAL)
_RANKS = {role: [set(rank.split()) for rank in usual.split(";")] for role, usual in _USUAL.items()}
_ENDINGS = {"title": ("title", "name"), "class": ("label", "class")}
_LAST_WORDS = {"id", "name", "key", "code", "uri", "title", "label", "class", "type", "relation"}
_IGNORED = "none"
REST = "rest"


class Names(Protocol):
    def has_any(self, names: Iterable[str], titles: bool = False) -> bool: ...


@dataclass(frozen=True)
class Layout:
    """A kind of table. Without a header, its columns are `required`, then `unnamed`, in that order.

    wide: further columns are data too. headed: a first row of words is a header. chosen: the user's `columns`
    option, by role. known: names that the first required column should hold. spare: roles for the columns
    that are left over, each with its usual names, the best first.
    """

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()
    unnamed: tuple[str, ...] = ()
    wide: bool = False
    headed: bool = False
    chosen: Mapping[str, str] = field(default_factory=dict)
    known: Names | None = None
    spare: Mapping[str, str] = field(default_factory=dict)

    @property
    def may_list(self) -> bool:
        """Whether a row may be a user, then any number of items."""
        return self.required == ("user", "item")

    def knows(self, names: Iterable[str], titles: bool = False) -> bool:
        return self.known is not None and self.known.has_any(names, titles)

    def choosing(self, columns: Columns, known: Names | None = None) -> Self:
        """A copy that follows the `columns` option. An optional role set to "none" is not looked for."""
        chosen = assignments(columns, "columns", "head=drug")
        for role in chosen.keys() - set(ROLES):
            hint = suggestion(role, ROLES) or f" The roles are {', '.join(ROLES)}."
            raise InputError(f"The option columns names an unknown role, {role!r}.{hint}")
        optional = tuple(role for role in self.optional if chosen.get(role, "").lower() != _IGNORED)
        own = {role: chosen[role] for role in self.required + optional if role in chosen}
        spare = {
            role: f"{_key(chosen.get(role, ''))} {usual}"
            for role, usual in self.spare.items()
            if chosen.get(role, "").lower() != _IGNORED
        }
        return dataclasses.replace(self, optional=optional, chosen=own, known=known, spare=spare)

    @property
    def in_order(self) -> str:
        """The `columns` option that spells out the usual order."""
        return ",".join(f"{role}={position}" for position, role in enumerate(self.required, 1))

    @property
    def positions(self) -> dict[str, int]:
        """The columns chosen by number, from 0. They count only if they include every required role."""
        numbered = {role: int(name) - 1 for role, name in self.chosen.items() if name.isdecimal()}
        return numbered if numbered.keys() >= set(self.required) else {}

    def candidates(self, header: Sequence[str]) -> dict[str, list[int]]:
        """For each role that the header names, the columns that name it equally well."""
        chosen = {
            r: [i for i, name in enumerate(header) if is_called(name, c)] for r, c in self.chosen.items()
        }
        found = {role: columns for role, columns in chosen.items() if columns}
        for role in self.required + self.optional:
            taken = {columns[0] for columns in found.values() if len(columns) == 1}
            free = {i: name for i, name in enumerate(header) if i not in taken}
            if role not in found and (columns := _usual(role, free)):
                found[role] = columns
        return found

    def spare_columns(self, names: Mapping[int, str]) -> dict[str, int]:
        """The position of each spare role that one of these columns has."""
        positions = {_key(name): position for position, name in names.items()}
        return {
            role: positions[name]
            for role, usual in self.spare.items()
            for name in reversed(usual.split())
            if name in positions
        }

    def is_header(self, row: Sequence[str]) -> bool:
        """Whether a row names every required role."""
        return self.candidates(row).keys() >= set(self.required) and not (len(row) == 1 and self.knows(row))


def assignments(given: Columns, option: str, example: str) -> dict[str, str]:
    """An option written as "a=1,b=2", as a list of such texts, or as a dict."""
    if isinstance(given, Mapping):
        return {str(key).lower(): str(value) for key, value in given.items()}
    parts = re.split(r",(?=[^,]*=)", given if isinstance(given, str) else ",".join(given))
    pairs = [part.partition("=") for part in parts if part.strip()]
    for key, _, value in pairs:
        if not value.strip():
            raise InputError(f"The option {option} takes pairs such as {example}, not {key!r}.")
    return {key.strip().lower(): value.strip() for key, _, value in pairs}


def bare(name: str) -> str:
    """A column's name without the type that RecBole's files add."""
    return re.sub(r":(token|float)(_seq)?$", "", name.strip())


def is_called(name: str, wanted: str) -> bool:
    return bare(name).casefold() == bare(wanted).casefold()


def words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", bare(name)).casefold())


def sounds_like_a_column(name: str) -> bool:
    return bare(name) != name or bool(_LAST_WORDS.intersection(words(name)[-1:]))


def names_an_amount(name: str) -> bool:
    """Whether a column holds weights, ratings or times, and so no names."""
    return any(_usual(role, {0: name}) for role in ("weight", "rating", "time"))


def is_unmistakable(name: str) -> bool:
    """Whether a usual column name is unlikely as a value, as "r" or "book" would not be."""
    return len(name) > 2 and name.lower() not in (*_ITEMS.split(), "type", "label", "rel", "property", "edge")


def _key(name: str) -> str:
    return "".join(words(name))


def _usual(role: str, names: Mapping[int, str]) -> list[int]:
    keys = {i: _key(name) for i, name in names.items()}
    for rank in _RANKS[role]:
        with_id = [i for i, key in keys.items() if key.endswith("id") and key[:-2] in rank]
        if found := with_id or [i for i, key in keys.items() if key in rank]:
            return found
    return [i for i, name in names.items() if set(words(name)) & set(_ENDINGS.get(role, ()))]
