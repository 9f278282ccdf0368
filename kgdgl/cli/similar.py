"""kgdgl similar: nearest neighbours by embedding."""

from kgdgl.cli.flags import add_output
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import add_candidates, add_catalogue, add_model, add_top_k, given
from kgdgl.cli.saved_model import ask


def add(commands: Commands) -> None:
    parser = commands.add("similar", "List the entities or items most like one.", run)
    add_model(parser)
    which = parser.add_mutually_exclusive_group(required=True)
    which.add_argument("--entity", "--item", metavar="NAME", help="The entity or item.")
    which.add_argument("--all", action="store_true", default=None, help="Every item of a recommender.")
    parser.add_argument("--entity-type", metavar="TYPE", help="Its type, if the name occurs in several.")
    add_top_k(parser)
    add_catalogue(parser, filters=True)
    add_candidates(parser)
    add_output(parser)


def run(args: Arguments) -> None:
    keywords = given(args, "entity", "all", "k", "items", "where", "candidates", "type")
    print_rows([ask(args, "similar", keywords)], args)
