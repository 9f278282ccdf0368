"""How many neighbours to draw: one number over all relations, or one for each."""

import numbers
from collections.abc import Mapping, Sequence, Sized
from typing import Any

from kgdgl.errors import InputError, suggestion
from kgdgl.graph.features import by_canonical_type
from kgdgl.graph.index import GraphIndex
from kgdgl.graph.structure import Graph, structure_of
from kgdgl.sampling.limits import MAX_FANOUT, check_fanout, check_hops

#: K over all relations together, or a list with each relation's own.
type Fanout = int | list[int]


def check_fanouts(fanouts: Sequence[Any], fewest: int = 0) -> None:
    """Raise unless `fanouts` has a fan-out for each of at least `fewest` layers."""
    if not isinstance(fanouts, Sized) or isinstance(fanouts, Mapping):
        raise InputError(f"Give a fan-out for each layer, as in [8, 8], not {fanouts!r}.")
    check_hops(len(fanouts), fewest)
    for k in fanouts:
        _check(k, everything=True)


def fanout_of(graph: Graph, index: GraphIndex, k: Any, everything: bool = False) -> Fanout:
    """A user's fan-out, checked. With `everything`, -1 may stand for all edges."""
    if type(k) is int and 0 < k <= MAX_FANOUT:
        return k
    _check(k, everything)
    if not isinstance(k, Mapping):
        return int(k)
    count, types = index.num_relations, list(structure_of(graph).edges.counts)
    named = types if len(types) == count and None not in types else []
    ids, found = {name: relation for relation, name in enumerate(named)}, dict[int, int]()
    for name, value in by_canonical_type(graph, k).items():
        relation = ids.get(name, name)
        if not isinstance(relation, (int, numbers.Integral)) or not 0 <= int(relation) < count:
            hint = suggestion(str(name), [short for _, short, _ in named])
            raise InputError(
                f"A fan-out is for {name!r}, which is not one edge type of the graph, nor a relation id "
                f"below {count:,}.{hint}"
            )
        found[int(relation)] = int(value)
    if len(found) < count:
        lacking = next(relation for relation in range(count) if relation not in found)
        raise InputError(
            f"The relation {named[lacking] if named else lacking!r} has no fan-out. Give one for each of "
            f"the {count:,}, with 0 for those to leave out."
        )
    return [found[relation] for relation in range(count)]


def _check(k: Any, everything: bool) -> None:
    if not isinstance(k, Mapping):
        if not (everything and isinstance(k, numbers.Integral) and k == -1):
            check_fanout(k)
        return
    lowest = -1 if everything else 0
    for name, value in k.items():
        if not isinstance(value, (int, numbers.Integral)) or not lowest <= int(value) <= MAX_FANOUT:
            raise InputError(
                f"The number of neighbours for {name!r} must be a whole number from {lowest} to "
                f"{MAX_FANOUT:,}, not {value!r}."
            )
    if not any(k.values()):
        raise InputError("The number of neighbours is 0 for every relation. Give one of them some.")
