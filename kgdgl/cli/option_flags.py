"""Declared options as flags and as keys of a config file."""

import argparse
import json
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from kgdgl.cli.parser import Arguments
from kgdgl.declaration import Declared, Options, declared
from kgdgl.errors import InputError

_METAVARS = {int: "N", float: "X", str: "TEXT"}


def add_options(parser: argparse._ActionsContainer, entries: Iterable[Declared]) -> None:
    """One flag for each option. A flag that is not given leaves no trace, and so overrides nothing."""
    for entry in entries:
        settings: dict[str, Any] = {"type": entry.kind, "metavar": _METAVARS.get(entry.kind)}
        if entry.kind is bool:
            settings = {"action": argparse.BooleanOptionalAction}
        if entry.choices:
            settings["metavar"] = "|".join(entry.choices)
        if entry.many:
            settings |= {"action": "extend", "nargs": "+"}
        flag = "--" + entry.name.replace("_", "-")
        parser.add_argument(flag, default=argparse.SUPPRESS, help=_help(entry), **settings)


def given_options(options: type, args: Arguments) -> dict[str, Any]:
    """The options that the user set: those of the --config file, overridden by flags."""
    config = _read_config(args.config, options) if getattr(args, "config", None) else {}
    return config | {
        entry.name: getattr(args, entry.name) for entry in declared(options) if entry.name in args
    }


def _help(entry: Declared) -> str:
    has_default = entry.default not in (None, (), "")
    return (f"{entry.help} Default: {entry.default}." if has_default else entry.help).replace("%", "%%")


def _read_config(path: Path, options: type[Options]) -> dict[str, Any]:
    parse = json.loads if path.suffix.lower() == ".json" else tomllib.loads
    try:
        found = parse(path.read_text(encoding="utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: {error}. A config file is UTF-8 TOML, or JSON if named *.json.") from None
    if not isinstance(found, dict):
        raise InputError(f'{path} must hold one object of options, such as {{"epochs": 10}}.')
    config = {key.replace("-", "_"): value for key, value in found.items()}
    try:
        options.build(config)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return config
