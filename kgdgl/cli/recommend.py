"""kgdgl recommend: the best items for users."""

from kgdgl.cli.flags import add_file, add_output
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import add_batch_rules, add_candidates, add_catalogue, add_model, add_top_k, given
from kgdgl.cli.saved_model import ask


def add(commands: Commands) -> None:
    parser = commands.add("recommend", "Rank items for users.", run)
    add_model(parser)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--user", dest="users", action="extend", nargs="+", metavar="NAME", help="These users.")
    add_file(who, "--users", "The users in this file.")
    who.add_argument("--all", action="store_true", help="Every user.")
    add_file(who, "--history", "Interactions of users who may be new, or a list of one user's items.")
    add_top_k(parser)
    add_catalogue(parser, filters=True)
    add_candidates(parser)
    add_file(parser, "--exclude", "Items never to recommend, or user-item pairs.")
    add_batch_rules(parser)
    add_output(parser)


def run(args: Arguments) -> None:
    keywords = given(
        args, "users", "history", "k", "candidates", "type", "exclude", "include_known", "unknown"
    )
    keywords |= given(args, "items", "where")
    print_rows(ask(args, "recommend_batches", keywords), args)
