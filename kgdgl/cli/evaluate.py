"""kgdgl evaluate: a saved model's metrics."""

from kgdgl.cli.flags import add_file, add_format
from kgdgl.cli.output import print_metrics
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import add_candidates, add_graph, add_model, given
from kgdgl.cli.saved_model import ask


def add(commands: Commands) -> None:
    parser = commands.add("evaluate", "Measure a saved model, beside a baseline.", run)
    add_model(parser)
    add_file(parser, "--test", "What to measure on (default: the part held out in training).")
    parser.add_argument(
        "--split", type=str.lower, choices=("valid", "test"), help="Which held-out part to measure on."
    )
    add_file(parser, "--negatives", "Rank each test triple against these, as OGB's leaderboards do.")
    add_candidates(parser)
    add_graph(parser)
    add_format(parser)


def run(args: Arguments) -> None:
    keywords = given(args, "test", "split", "negatives", "candidates", "type", "facts", "graph")
    print_metrics(ask(args, "evaluate", keywords), args)
