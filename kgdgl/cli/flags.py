"""Flags that several commands share."""

import argparse
from pathlib import Path

_ROW_FILES = (".csv", ".tsv", ".xlsx", ".json", ".parquet")


def add_format(parser: argparse.ArgumentParser) -> None:
    """--format, for every command that prints a result."""
    parser.add_argument(
        "--format",
        type=str.lower,
        choices=("table", "csv", "json"),
        default="table",
        help="How to print the result (default: table).",
    )


def add_output(parser: argparse.ArgumentParser) -> None:
    """--format and --output, for a command that prints rows."""
    add_format(parser)
    parser.add_argument(
        "--output",
        type=_row_file,
        metavar="FILE",
        help=f"Write the rows to a file instead: {', '.join(_ROW_FILES)}.",
    )


def add_device(parser: argparse.ArgumentParser) -> None:
    """--device, where it is not one of a model's options."""
    parser.add_argument("--device", default="auto", help="auto (the default), cpu, cuda or cuda:N.")


def add_file(
    parser: argparse._ActionsContainer, flag: str, help: str, required: bool = False, repeated: bool = False
) -> None:
    """A flag that names something to read. A repeated one gives a list."""
    parser.add_argument(
        flag,
        action="append" if repeated else "store",
        type=user_path,
        metavar="PATH",
        help=help,
        required=required,
    )


def user_path(text: str) -> Path:
    """A path as typed. An empty one, as from an unset shell variable, would mean the current folder."""
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _row_file(text: str) -> Path:
    path = user_path(text)
    if path.suffix.lower() not in _ROW_FILES or path.is_dir():
        raise argparse.ArgumentTypeError(f"give a file whose name ends in one of {', '.join(_ROW_FILES)}")
    return path
