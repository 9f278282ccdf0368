"""Opening a saved model of any kind."""

import os
from typing import Any

import kgdgl
from kgdgl.ops.isolation import isolated
from kgdgl.store.saved import Saved
from kgdgl.training.machine import resolve_device

_CLASSES = {
    "compgcn": "CompGCN",
    "kgcn": "KGCN",
    "kgnn-ls": "KGNNLS",
    "node-classifier": "NodeClassifier",
    "graph-classifier": "GraphClassifier",
}


@isolated()
def load(
    path: str | os.PathLike[str],
    device: str = "auto",
    *,
    decoder: Any = None,
    composition: Any = None,
    loss: Any = None,
) -> Any:
    """The model saved in a folder, ready for queries. Its weights are mapped, not read.

    A folder holds no code, so give again any `decoder` or `composition` of your own that trained the model.
    Its `loss` is needed only to train further.
    """
    given = {"decoder": decoder, "composition": composition, "loss": loss}
    parts = {name: part for name, part in given.items() if part is not None}
    saved = Saved(path)
    kind = saved.header.get("model")
    if not isinstance(kind, str) or kind not in _CLASSES:
        raise saved.damaged(f"{kind!r} is not a kind of model")
    front = getattr(kgdgl, _CLASSES[kind])
    return front.of(front.job.read(saved, resolve_device(device), parts), str(device))
