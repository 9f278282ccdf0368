"""kgdgl inspect: what training would read."""

import logging
from typing import Any

from kgdgl.classify.options import LabelOptions
from kgdgl.cli.flags import add_format
from kgdgl.cli.inputs import FILES, GRAPHS, LIKES, LINKS, NODES, Inputs, add_files, given_files
from kgdgl.cli.messages import log
from kgdgl.cli.option_flags import add_options, given_options
from kgdgl.cli.output import print_object
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.declaration import Options, declared
from kgdgl.errors import InputError
from kgdgl.links.options import TripleOptions
from kgdgl.recommend.options import InteractionOptions
from kgdgl.training.run_options import TrainingOptions

_TRAINING_ONLY = {entry.name for entry in declared(TrainingOptions)} - {"holdout", "split_seed", "seed"}
_OPTIONS = {
    entry.name: entry
    for entry in (*declared(TripleOptions), *declared(LabelOptions), *declared(InteractionOptions))
    if entry.name not in _TRAINING_ONLY
}


def add(commands: Commands) -> None:
    parser = commands.add("inspect", "Show what the files hold and how they would be split.", run)
    parser.usage = "%(prog)s (--triples PATH | --interactions PATH | --graphs PATH) ..."
    add_files(parser, (), FILES)
    add_options(parser.add_argument_group("reading and splitting"), _OPTIONS.values())
    add_format(parser)


def run(args: Arguments) -> None:
    log.setLevel(max(log.level, logging.WARNING))  # reading would log the summary too
    print_object(_read(given_files(args), args).summary, args)


def _read(files: dict[str, Any], args: Arguments) -> Any:
    from kgdgl.classify.graphs.data import GraphData
    from kgdgl.classify.nodes.data import NodeData
    from kgdgl.links.data import LinkData
    from kgdgl.recommend.data.dataset import RecommendationData

    if "graphs" in files:
        _options_for(GRAPHS, TrainingOptions, args)
        return GraphData.read(files["graphs"])
    reader: Any
    if "interactions" in files:
        reader, options = RecommendationData, _options_for(LIKES, InteractionOptions, args)
    elif "labels" in files:
        reader, options = NodeData, _options_for(NODES, LabelOptions, args)
    else:
        reader, options = LinkData, _options_for(LINKS, TripleOptions, args)
    return reader.read(**files, options=options)


def _options_for(inputs: Inputs, options: type[Options], args: Arguments) -> Options:
    """The options given, once it is clear that every flag belongs to this kind of data."""
    files, given = given_files(args), given_options(options, args)
    if not files.keys() >= set(inputs.required):
        raise InputError("Give --triples, --interactions or --graphs.")
    for name in (*files, *(name for name in _OPTIONS if name in args)):
        if name not in (*inputs.required, *inputs.optional, *given):
            cure = "Leave it out." if inputs is LIKES else "Leave it out, or give --interactions."
            raise InputError(f"--{name.replace('_', '-')} does not apply to this kind of data. {cure}")
    return options.build(given)
