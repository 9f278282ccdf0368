"""kgdgl generate: the data of the demo and the tutorials."""

from pathlib import Path

from kgdgl.cli.flags import user_path
from kgdgl.cli.messages import log
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.errors import InputError


def add(commands: Commands) -> None:
    parser = commands.add("generate", "Write a small invented data set to try things on.", run)
    parser.add_argument(
        "name", choices=("films", "drugs"), help="A film catalogue with clicks, or a typed drug graph."
    )
    parser.add_argument("--out", type=user_path, required=True, metavar="DIR", help="A new or empty folder.")


def run(args: Arguments) -> None:
    from kgdgl.synthetic.drugs import write_drugs
    from kgdgl.synthetic.films import write_films

    require_empty(args.out)
    write = write_films if args.name == "films" else write_drugs
    write(args.out)
    log.info("Wrote %s in %s.", ", ".join(sorted(file.name for file in args.out.iterdir())), args.out)


def require_empty(folder: Path) -> None:
    """Refuse a folder in which generated files could replace the user's."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists and is not an empty folder. Give --out a new one.")
