"""kgdgl export: embeddings with their names, or the split."""

from kgdgl.cli.flags import user_path
from kgdgl.cli.messages import log
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import add_model
from kgdgl.cli.saved_model import ask


def add(commands: Commands) -> None:
    parser = commands.add("export", "Write the embeddings with their names, or the split.", run)
    add_model(parser)
    parser.add_argument(
        "--out",
        type=user_path,
        required=True,
        metavar="PATH",
        help="A .parquet, .npz, .npy or .tsv file, or a folder for TensorBoard's projector.",
    )
    parser.add_argument(
        "--split",
        action="store_true",
        help="Write the train, valid and test rows instead, to the folder --out.",
    )
    parser.add_argument("--overwrite", action="store_true", help="Replace files that exist.")


def run(args: Arguments) -> None:
    files = ask(args, "export_split" if args.split else "export", {"overwrite": args.overwrite}, args.out)
    log.info("Wrote %s.", ", ".join(map(str, files)))
