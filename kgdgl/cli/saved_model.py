"""Loading a saved model, and passing on what the user asks of it."""

import inspect
from pathlib import Path
from typing import Any

import kgdgl
from kgdgl.cli.parser import Arguments
from kgdgl.errors import InputError


def ask(args: Arguments, method: str, keywords: dict[str, Any], *positional: Any) -> Any:
    """Load the model and call a method, refusing what its kind of model does not do."""
    _protect_inputs(args)
    model = kgdgl.load(args.model, device=args.device)
    holds = f"{args.model} holds a {model.kind} model"
    if not hasattr(model, method):
        cure = "Use recommend." if hasattr(model, "recommend") else "Use predict."
        if model.kind.endswith("classifier"):
            cure = "Use predict with --entity, --entities or --graphs."
        raise InputError(f"{holds}, which cannot answer this. {cure}")
    call = getattr(model, method)
    for name in keywords.keys() - inspect.signature(call).parameters.keys():
        flag = {"k": "-k", "entities": "--entity"}.get(name, "--" + name.replace("_", "-"))
        raise InputError(f"{holds}, to which {flag} does not apply.")
    return call(*positional, **keywords)


def _protect_inputs(args: Arguments) -> None:
    from kgdgl.store.folder import is_ours

    output = getattr(args, "output", None)
    if output is None or not output.exists():
        return
    inputs = [path for name, path in vars(args).items() if isinstance(path, Path) and name != "output"]
    inputs += getattr(args, "items", None) or ()
    if (history := getattr(args, "history", None)) and history.is_dir():
        inputs += history.iterdir()
    if is_ours(output) or any(path.exists() and output.samefile(path) for path in inputs):
        raise InputError(f"{output} is an input or a part of a model. Give --output another name.")
