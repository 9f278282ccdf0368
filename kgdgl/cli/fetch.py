"""kgdgl fetch: the standard public data sets."""

from kgdgl.cli.flags import add_format, user_path
from kgdgl.cli.messages import log
from kgdgl.cli.output import print_object, print_rows
from kgdgl.cli.parser import Arguments, Commands


def add(commands: Commands) -> None:
    parser = commands.add("fetch", "Download a standard benchmark and print its folder.", run)
    parser.add_argument("name", nargs="?", metavar="NAME", help="The data set. Without it, they are listed.")
    parser.add_argument(
        "--cache", type=user_path, metavar="DIR", help="Where to keep them (default: your cache folder)."
    )
    parser.add_argument("--mirror", metavar="URL", help="A server with the layout of GitHub's raw files.")
    add_format(parser)


def run(args: Arguments) -> None:
    import pandas as pd

    from kgdgl.data.downloads import BENCHMARKS, fetch

    if args.name is None:
        rows = [(name, entry["about"], entry["credit"]) for name, entry in BENCHMARKS.items()]
        print_rows([pd.DataFrame(rows, columns=["name", "about", "credit"])], args)
        return
    folder = fetch(args.name, args.cache, args.mirror)
    log.info("Credit: %s. The authors' terms of use apply.", BENCHMARKS[folder.name]["credit"])
    if args.format == "table":
        print(folder)
    else:
        print_object({"name": folder.name, "folder": str(folder)}, args)
