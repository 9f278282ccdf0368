"""kgdgl explain: the reasons for a recommendation or a link."""

from kgdgl.cli.flags import add_output
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import add_direction, add_entity, add_graph, add_model, add_top_k, given
from kgdgl.cli.saved_model import ask
from kgdgl.errors import InputError


def add(commands: Commands) -> None:
    parser = commands.add("explain", "Show why a model recommends an item or predicts a link.", run)
    add_model(parser)
    pair = parser.add_argument_group("a recommendation")
    pair.add_argument("--user", metavar="NAME", help="The user.")
    pair.add_argument("--item", metavar="NAME", help="The item.")
    link = parser.add_argument_group("a link")
    add_entity(link, "head", "The head.")
    link.add_argument("--relation", metavar="NAME", help="The relation.")
    add_entity(link, "tail", "The tail.")
    add_direction(link)
    add_graph(link)
    add_top_k(parser)
    add_output(parser)


def run(args: Arguments) -> None:
    subject = given(args, "user", "item", "head", "relation", "tail")
    if set(subject) not in ({"user", "item"}, {"head", "relation", "tail"}):
        raise InputError("Give --user and --item, or else --head, --relation and --tail.")
    print_rows([ask(args, "explain", subject | given(args, "k", "direction", "facts", "graph"))], args)
