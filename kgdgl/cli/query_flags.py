"""The flags of the commands that ask a saved model."""

import argparse
from typing import Any

from kgdgl.cli.flags import add_device, add_file, user_path
from kgdgl.cli.parser import Arguments
from kgdgl.errors import InputError


def add_model(parser: argparse.ArgumentParser) -> None:
    """The model's folder, and where to compute."""
    parser.add_argument("model", type=user_path, metavar="DIR", help="The folder that train wrote.")
    add_device(parser)


def add_entity(parser: argparse._ActionsContainer, role: str, help: str, **settings: Any) -> None:
    """--ROLE for an entity's name, and --ROLE-type for its type."""
    parser.add_argument(f"--{role}", metavar="NAME", help=help, **settings)
    parser.add_argument(f"--{role}-type", metavar="TYPE", help="Its type, if the name occurs in several.")


def add_candidates(parser: argparse.ArgumentParser) -> None:
    """The flags that narrow what is ranked."""
    add_file(parser, "--candidates", "Rank only the names in this file.")
    parser.add_argument("--type", help="Rank only entities of this type.")


def add_graph(parser: argparse._ActionsContainer) -> None:
    """Other facts for a link predictor to answer from."""
    add_file(parser, "--facts", "Add these triples to the graph, for this call. They may name new entities.")
    add_file(parser, "--graph", "Answer from these triples, in place of the model's graph.")


def add_catalogue(parser: argparse._ActionsContainer, filters: bool = False) -> None:
    """Today's items for a recommender to answer with."""
    add_file(parser, "--items", "Today's catalogue: serve exactly these items, new ones too.", repeated=True)
    if filters:
        parser.add_argument(
            "--where",
            action="append",
            metavar="COLUMN=VALUE",
            help="Only items with this in the catalogue. Repeat it for more columns, or for alternatives.",
        )


def add_direction(parser: argparse._ActionsContainer) -> None:
    """--direction."""
    parser.add_argument(
        "--direction",
        type=str.lower,
        choices=("tail", "head"),
        help="The end of a triple that is asked for (default: tail).",
    )


def add_top_k(parser: argparse.ArgumentParser) -> None:
    """-k."""
    parser.add_argument("-k", type=int, metavar="N", help="Rows for each query (default: 10).")


def add_batch_rules(parser: argparse.ArgumentParser) -> None:
    """What to do about known answers and unknown names."""
    parser.add_argument(
        "--include-known",
        action="store_true",
        default=None,
        help="Keep, and mark, answers that the data holds.",
    )
    parser.add_argument(
        "--unknown",
        choices=("error", "skip", "popular"),
        help="What a query with an unknown name gets (default: error).",
    )


def given(args: Arguments, *names: str) -> dict[str, Any]:
    """Those of the named flags that the user gave. An entity with a type becomes (type, name)."""
    values = {}
    for name in names:
        value, kind = getattr(args, name), getattr(args, f"{name}_type", None)
        if value is None and kind is not None:
            raise InputError(f"--{name}-type is the type of --{name}. To limit the answers, use --type.")
        if value is not None:
            values[name] = value if kind is None else _typed(kind, value)
    return values


def _typed(kind: str, names: str | list[str]) -> Any:
    return (kind, names) if isinstance(names, str) else [(kind, name) for name in names]
