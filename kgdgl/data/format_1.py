"""Reading data as the runs saved in format 1 did, so that their checkpoints resume on the same numbers.

Those runs cast features straight to float32, read no field of a heterograph or a knowledge graph in DGL,
took more rows for likes, and gave a recommender no trial.
"""

from collections.abc import Callable
from contextvars import ContextVar, copy_context

IN_FORCE = ContextVar("format_1", default=False)


def read_as_format_1[D](read: Callable[[], D]) -> D:
    context = copy_context()
    context.run(IN_FORCE.set, True)
    return context.run(read)
