"""kgdgl predict: missing heads and tails, or classes."""

from kgdgl.cli.flags import add_file, add_output
from kgdgl.cli.output import print_rows
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.cli.query_flags import (
    add_batch_rules,
    add_candidates,
    add_entity,
    add_graph,
    add_model,
    add_top_k,
    given,
)
from kgdgl.cli.saved_model import ask
from kgdgl.errors import InputError


def add(commands: Commands) -> None:
    parser = commands.add("predict", "Complete triples, or classify entities or graphs.", run)
    add_model(parser)
    links = parser.add_argument_group("links")
    add_entity(links, "head", "Predict tails for this head.")
    add_entity(links, "tail", "Predict heads for this tail.")
    links.add_argument("--relation", metavar="NAME", help="The relation to complete.")
    add_file(links, "--queries", "Triples with ? for the head or the tail.")
    add_graph(links)
    classes = parser.add_argument_group("classes")
    add_entity(classes, "entity", "Entities to classify.", action="extend", nargs="+")
    add_file(classes, "--entities", "A file of entities to classify.")
    add_file(classes, "--graphs", "A folder of graphs to classify, in TU format.")
    add_top_k(parser)
    add_candidates(parser)
    add_batch_rules(parser)
    add_output(parser)


def run(args: Arguments) -> None:
    subject = given(args, "head", "tail", "queries", "entity", "entities", "graphs")
    if len(subject) != 1:
        raise InputError("Give one of --head, --tail, --queries, --entity, --entities or --graphs.")
    if (args.relation is None) == ("head" in subject or "tail" in subject):
        raise InputError("Give --relation together with --head or --tail.")
    if "entity" in subject:
        subject = {"entities": subject["entity"]}
    keywords = subject | given(
        args, "relation", "k", "candidates", "type", "include_known", "unknown", "facts", "graph"
    )
    print_rows(
        ask(args, "predict_batches", keywords) if args.queries else [ask(args, "predict", keywords)], args
    )
