"""kgdgl train: fit a model and save it."""

import argparse

import kgdgl
from kgdgl.classify.options import GraphClassifierOptions, NodeClassifierOptions
from kgdgl.cli.allocator import keep_freed_memory
from kgdgl.cli.flags import add_file, add_format, user_path
from kgdgl.cli.inputs import GRAPHS, LIKES, LINKS, NODES, add_files, given_files
from kgdgl.cli.messages import log
from kgdgl.cli.option_flags import add_options, given_options
from kgdgl.cli.output import print_metrics
from kgdgl.cli.parser import Arguments, Commands
from kgdgl.declaration import declared
from kgdgl.links.options import LinkOptions
from kgdgl.recommend.options import KGCNOptions, KGNNLSOptions

# The task classes are named, not imported: they would bring in torch.
_MODELS = (
    ("compgcn", "CompGCN", LinkOptions, LINKS, "Predict missing links."),
    ("kgcn", "KGCN", KGCNOptions, LIKES, "Recommend items, with attention over a graph."),
    ("kgnn-ls", "KGNNLS", KGNNLSOptions, LIKES, "Recommend items, with a graph and label smoothness."),
    ("node-classifier", "NodeClassifier", NodeClassifierOptions, NODES, "Classify the entities of a graph."),
    ("graph-classifier", "GraphClassifier", GraphClassifierOptions, GRAPHS, "Classify whole graphs."),
)


def add(commands: Commands) -> None:
    models = Commands(commands.add("train", "Train a model and save it."), "MODEL")
    for name, task, options, inputs, summary in _MODELS:
        parser = models.add(name, summary, run)
        parser.set_defaults(task=task, options=options)
        parser.usage = " ".join(
            ["%(prog)s", *(f"--{file} PATH" for file in inputs.required), "--out DIR ..."]
        )
        add_files(parser, inputs.required, inputs.optional)
        _add_destination(parser)
        group = parser.add_argument_group("model and training", "Where no default shows, the data decides.")
        add_file(group, "--config", "A TOML or JSON file of these options. Flags override it.")
        add_options(group, declared(options))
        add_format(parser)


def run(args: Arguments) -> None:
    options = given_options(args.options, args)
    args.options.build(options)  # a bad option is refused before torch loads
    keep_freed_memory()
    model = getattr(kgdgl, args.task)(**options)
    model.fit(
        **given_files(args),
        out=args.out,
        resume=args.resume,
        overwrite=args.overwrite,
        init_from=args.init_from,
        tensorboard=args.tensorboard,
    )
    log.info("The model is in %s; its report is %s.", args.out, args.out / "report.html")
    print_metrics(model.metrics, args)


def _add_destination(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("the model's folder")
    group.add_argument("--out", type=user_path, required=True, metavar="DIR", help="Where to save the model.")
    group.add_argument("--resume", action="store_true", help="Carry on the interrupted run in --out.")
    group.add_argument("--overwrite", action="store_true", help="Replace the model in --out, on success.")
    add_file(group, "--init-from", "Start from this earlier model, matching rows by name.")
    group.add_argument("--tensorboard", type=user_path, metavar="DIR", help="Log the curves for TensorBoard.")
