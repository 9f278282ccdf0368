"""RDF files as tables of triples."""

import re
from pathlib import Path
from typing import Any

from kgdgl.errors import InputError
from kgdgl.tables.folders import RDF, opened, suffix
from kgdgl.tables.grid import Grid, columns_of
from kgdgl.tables.roles import Layout
from kgdgl.tables.spelling import spelled

_INVENTED = re.compile(r"[0-9a-f]{20,32}")  # the random id that the parser gives an anonymous node


def read_rdf(path: Path, layout: Layout) -> Grid:
    """An IRI is named without its brackets, a literal by its text and language, a blank node as _:label."""
    import pyoxigraph

    anonymous: dict[str, int] = {}

    def name(term: Any) -> str:
        if isinstance(term, pyoxigraph.NamedNode):
            return term.value
        if isinstance(term, pyoxigraph.Literal):
            return (term.value.strip() or '""') + (f"@{term.language}" if term.language else "")
        if isinstance(term, pyoxigraph.BlankNode) and _INVENTED.fullmatch(term.value):
            return f"_:anonymous-{anonymous.setdefault(term.value, len(anonymous))}"
        return str(term)

    try:
        with opened(path) as stream:
            if stream.peek(3).startswith("\ufeff".encode()):
                stream.read(3)
            quads = pyoxigraph.parse(stream, getattr(pyoxigraph.RdfFormat, RDF[suffix(path)]), lenient=True)
            rows = ((name(quad.subject), quad.predicate.value, name(quad.object)) for quad in quads)
            cells = list(map(spelled, columns_of(rows, 3)))
    except SyntaxError as error:
        place = f"{path}, line {error.lineno}" if error.lineno else path  # RDF/XML gives no line
        raise InputError(f"{place}: {error.msg}. Correct the RDF.") from None
    except MemoryError as error:  # the parser's word for a term of over 16 MiB
        raise InputError(f"{path} is too large to read, or has too long a term ({error}).") from None
    return Grid(str(path), ("head", "relation", "tail"), cells, range(len(cells[0])), "triple")
