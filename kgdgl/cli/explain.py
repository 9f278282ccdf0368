"""kgdgl explain: the reasons for a recommendation or a link."""

from kgdgl.cli.flags import add_file, add_output
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import (
    add_catalogue,
    add_direction,
    add_entity,
    add_graph,
    add_model,
    add_top_k,
    given,
)
from kgdgl.cli.saved_model import ask
from kgdgl.errors import InputError


def add(commands: Commands) -> None:
    parser = commands.add("explain", "Show why a model recommends an item or predicts a link.", run)
    add_model(parser)
    pair = parser.add_argument_group("a recommendation")
    pair.add_argument("--user", metavar="NAME", help="The user.")
    pair.add_argument("--item", metavar="NAME", help="The item.")
    add_file(pair, "--history", "The items or interactions of a user who may be new.")
    add_catalogue(pair)
    link = parser.add_argument_group("a link")
    add_entity(link, "head", "The head.")
    link.add_argument("--relation", metavar="NAME", help="The relation.")
    add_entity(link, "tail", "The tail.")
    add_direction(link)
    add_graph(link)
    add_top_k(parser)
    add_output(parser)


def run(args: Arguments) -> None:
    subject = given(args, "user", "history", "item", "head", "relation", "tail")
    who = subject.keys() & {"user", "history"}
    if subject.keys() - who != ({"item"} if who else {"head", "relation", "tail"}):
        raise InputError("Give --user and --item, --history and --item, or --head, --relation and --tail.")
    keywords = given(args, "k", "direction", "facts", "graph", "items")
    print_rows([ask(args, "explain", subject | keywords)], args)
