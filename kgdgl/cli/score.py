"""kgdgl score: one score for each row of a file."""

from kgdgl.cli.flags import add_output, user_path
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import add_catalogue, add_direction, add_graph, add_model, given
from kgdgl.cli.saved_model import ask


def add(commands: Commands) -> None:
    parser = commands.add("score", "Score each triple, or user-item pair, of a file.", run)
    add_model(parser)
    parser.add_argument("file", type=user_path, metavar="FILE", help="The rows; their order is kept.")
    add_direction(parser)
    add_graph(parser)
    add_catalogue(parser)
    add_output(parser)


def run(args: Arguments) -> None:
    print_rows([ask(args, "score", given(args, "direction", "facts", "graph", "items"), args.file)], args)
