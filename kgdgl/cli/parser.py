"""argparse, with a usage mistake reported like any other bad input."""

import argparse
import re
from collections.abc import Callable
from typing import Any, NoReturn

from kgdgl.errors import InputError, suggestion

Arguments = argparse.Namespace


class Parser(argparse.ArgumentParser):
    """Flags are never abbreviated, so that a new one cannot change what a script means."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, **settings)

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        # Refused here, not by the top parser, since only the command's own parser knows its flags.
        parsed, unknown = super().parse_known_args(args, namespace)
        if unknown:
            word = unknown[0].partition("=")[0]
            near = suggestion(word, self._option_string_actions) if word.startswith("-") else ""
            self.error(f"{word!r} is not expected here.{near}")
        return parsed, unknown

    def error(self, message: str) -> NoReturn:
        if missing := re.match(r"argument (--[\w-]+): expected", message):
            message += f". Write a value that starts with a dash as {missing[1]}=VALUE"
        stop = "" if message.endswith((".", "?")) else "."
        raise InputError(f"{message}{stop} See '{self.prog} --help'.")


class Commands:
    """The subcommands of a parser."""

    def __init__(self, parser: argparse.ArgumentParser, metavar: str = "COMMAND") -> None:
        self._parsers = parser.add_subparsers(metavar=metavar, required=True)

    def add(
        self, name: str, summary: str, run: Callable[[Arguments], None] | None = None
    ) -> argparse.ArgumentParser:
        """A new subcommand's parser. One without `run` holds `Commands` of its own."""
        parser = self._parsers.add_parser(name, help=summary, description=summary)
        parser.set_defaults(run=run)
        return parser
