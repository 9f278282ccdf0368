"""The `kgdgl` command: parse, run, and turn the outcome into an exit status."""

import atexit
import gc
import importlib
import os
import sys
from collections.abc import Sequence

import kgdgl
from kgdgl.cli.messages import is_first_process, log, shown_messages
from kgdgl.cli.parser import Commands, Parser
from kgdgl.dgl_hook import NoDGLError
from kgdgl.errors import InputError, ProcessError, refusing_without_memory

COMMANDS = (
    "demo",
    "doctor",
    "install-dgl",
    "inspect",
    "train",
    "evaluate",
    "predict",
    "score",
    "recommend",
    "explain",
    "similar",
    "export",
    "fetch",
    "generate",
    "bench",
)
_BAD_PATHS = (FileExistsError, FileNotFoundError, IsADirectoryError, NotADirectoryError, PermissionError)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command. Returns 0, 2 for bad input, 130 after Ctrl-C, or 1."""
    # The last collections would walk all of torch, which takes longer than a query.
    atexit.register(gc.freeze)
    with shown_messages():
        try:
            _run(sys.argv[1:] if argv is None else argv)
        except BrokenPipeError:
            # The reader has seen enough. Python flushes once more on exit, and would complain.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        except KeyboardInterrupt:
            log.info("Interrupted.")
            return 130
        except (InputError, NoDGLError, *_BAD_PATHS) as error:
            if is_first_process("LOCAL_RANK") or isinstance(error, ProcessError):
                log.error("%s", _explained(error))
            return 2
        except (OSError, MemoryError) as error:
            log.error("%s", _explained(error))
            return 1
    return 0


def build_parser() -> Parser:
    """The parser of every command."""
    parser = Parser(prog="kgdgl", description="Train and query knowledge-graph neural networks.")
    parser.add_argument("--version", action="version", version=f"kgdgl {kgdgl.__version__}")
    commands = Commands(parser)
    for name in COMMANDS:
        importlib.import_module(f"kgdgl.cli.{name.replace('-', '_')}").add(commands)
    return parser


def _run(argv: Sequence[str]) -> None:
    args = build_parser().parse_args(argv or ["--help"])
    with refusing_without_memory():
        args.run(args)
    sys.stdout.flush()


def _explained(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    if isinstance(error, MemoryError):
        return f"Out of memory. {error}"
    return str(error)
