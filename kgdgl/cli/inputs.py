"""The files that each kind of task reads. A flag's name is the keyword of `fit`."""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from kgdgl.cli.flags import add_file
from kgdgl.cli.parser import Arguments

FILES = {
    "triples": "The graph: a file of head, relation and tail, or a folder with train, valid and test files.",
    "interactions": "Users and the items that they liked: a file, or a folder of files.",
    "links": "Items and their entities (default: an item is the entity of the same name).",
    "items": "A table of items to make the graph from, in place of --triples. Repeat it for several tables.",
    "labels": "Entities and their classes.",
    "graphs": "A folder of labelled graphs in TU format.",
    "valid": "Validation data (default: held out).",
    "test": "Test data (default: held out, unless --valid is given).",
    "types": "Entities and their types.",
    "features": "Entities and their input vectors.",
    "names": "Ids and their titles, which answers then show.",
}
_EXTRAS = ("valid", "test", "types", "features", "names")


@dataclass(frozen=True)
class Inputs:
    """The flags that a task needs, and those that it may take."""

    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


LINKS = Inputs(("triples",), _EXTRAS)
LIKES = Inputs(("interactions",), ("triples", "links", "items", *_EXTRAS))
NODES = Inputs(("triples", "labels"), _EXTRAS)
GRAPHS = Inputs(("graphs",))


def add_files(parser: argparse.ArgumentParser, required: Iterable[str], optional: Iterable[str]) -> None:
    """A group of flags, one for each named file."""
    group = parser.add_argument_group("data")
    for names, needed in ((required, True), (optional, False)):
        for name in names:
            add_file(group, f"--{name}", FILES[name], needed, repeated=name == "items")


def given_files(args: Arguments) -> dict[str, Any]:
    """The files that the user named."""
    return {name: getattr(args, name) for name in FILES if getattr(args, name, None)}
