"""Everything that a recommender trains and tests on."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from kgdgl.data import format_1
from kgdgl.data.inheritance import described_like
from kgdgl.data.knowledge_graph import KnowledgeGraph
from kgdgl.data.numbering import among, distinct_rows, fingerprint
from kgdgl.data.splits import HeldOut, Holdout
from kgdgl.data.summary import announced, split_summary
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.errors import InputError
from kgdgl.recommend.data.catalogue.item_tables import TITLE
from kgdgl.recommend.data.interactions import Interactions
from kgdgl.recommend.data.item_graph import ItemGraph, earlier_links, graph_beside, links_beside
from kgdgl.recommend.data.likes import Likes, comes_after, given_likes
from kgdgl.recommend.data.log_files import interaction_files
from kgdgl.recommend.data.timeline import Timeline
from kgdgl.recommend.options import InteractionOptions
from kgdgl.tables.column import Source
from kgdgl.tables.folders import one_part, parts

if TYPE_CHECKING:
    from kgdgl.recommend.data.record import Record

MAX_HELD_OUT = 100_000  # likes in each part, by default


@dataclass(frozen=True, eq=False)
class RecommendationData:
    """Likes as int32 [n, 2] (user, item), and the graph behind the items.

    item_entities: [items], -1 where unlinked. item_nodes: the same, with unlinked items numbered after
    the entities. weights: one for each training like, with mean 1. known: every pair of any part, liked
    or not; with repeats, those that are no likes. histories: the likes of the training source before the
    split, and their weights. features: one row for each node. earlier: as in `read`. trial: if nothing
    validates, the same under the default split. timeline: with the log's times if it `is_timed`, and else,
    for repeats, with random ones. cuts: when the validation and test parts start, if they are carved from
    it. guests: [items], their likes.
    """

    users: Vocabulary
    items: Vocabulary
    kg: KnowledgeGraph
    item_entities: np.ndarray
    item_nodes: np.ndarray
    train: np.ndarray
    weights: np.ndarray | None
    valid: HeldOut
    test: HeldOut
    known: np.ndarray
    histories: tuple[np.ndarray, np.ndarray | None]
    features: np.ndarray | None
    summary: dict[str, Any]
    is_timed: bool
    timeline: Timeline | None
    cuts: tuple[float, float]
    guests: np.ndarray | None
    earlier: "Record | None" = None
    trial: "RecommendationData | None" = None
    cells: np.ndarray | None = None  # a catalogue's, packed

    @classmethod
    def read(
        cls,
        interactions: Any,
        triples: Any = None,
        *,
        links: "Source | None" = None,
        items: Any = None,
        valid: Any = None,
        test: Any = None,
        names: "Source | None" = None,
        features: "Source | None" = None,
        types: "Source | None" = None,
        options: InteractionOptions | None = None,
        earlier: "Record | None" = None,
    ) -> Self:
        """The graph comes from `triples`, with or without `links`, or from `items` and the log's titles.

        earlier: a model whose links, types, titles and features stand in for those that are not given.
        """
        options = options or InteractionOptions()
        if (items is not None) if triples is not None else (links is not None or types is not None):
            raise InputError("Give a graph (triples, with links if needed), a catalogue (items), or neither.")
        if triples is not None and links is None:
            links = links_beside(triples, interactions)
        triples = graph_beside(triples, interactions)
        interactions, valid, test = parts(interactions, valid, test, interaction_files)
        log = Interactions.of(interactions, options.columns, strict=True)
        graph = _item_graph(log.items, triples, links, items, types, options, earlier)
        graph = graph.titled(names, options.columns, earlier)
        sources = {"valid": valid, "test": test}
        logs = {
            part: Interactions.of(rows, options.columns) for part, rows in sources.items() if rows is not None
        }
        if (
            options.wants_times
            and not options.split
            and not all(comes_after(held, log) for held in logs.values())
        ):
            options = replace(options, split="random")
        likes = Likes.of(log, graph.items, options)
        if (min_rating := log.min_rating(options)) is not None:  # the held-out files share its scale
            options = replace(options, min_rating=min_rating)
        holdout = Holdout.beside(valid, test, options.holdout, options.split_seed, MAX_HELD_OUT)
        train, weights, *parts_held, cuts = likes.carved(holdout, _learnt_until(earlier, likes))
        held = dict(zip(("valid", "test"), parts_held, strict=True))
        known, overlaps = [likes.known], {}
        for part, later in logs.items():
            given, met, new_names = given_likes(later, likes.users, graph.items, options)
            held[part] = _unlearnt(given, likes.pairs, f"{part} likes", options)
            overlaps[f"{part}_also_in_train"] = int(among(given.rows, train).sum())
            overlaps[f"names_only_in_{part}"] = new_names
            known += [] if options.repeats else [met]
        summary = graph.kg.summary | likes.summary | _link_summary(graph, likes.pairs)
        summary |= {"guest_rows": len(log.guests)} if log.guests else {}
        summary |= split_summary(train, held["valid"], held["test"]) | overlaps
        summary |= {} if min_rating is None else {"min_rating": min_rating}
        if known[1:]:
            known = [distinct_rows(list(np.concatenate(known).T), (len(likes.users), len(graph.items)))]
        kg, vectors = graph.features(features, options.columns)
        data = cls(
            likes.users,
            graph.items,
            kg,
            graph.entities,
            graph.nodes,
            train,
            weights,
            held["valid"],
            held["test"],
            known[0],
            (likes.pairs, likes.weights()),
            vectors,
            announced(summary),
            likes.is_timed,
            None if format_1.IN_FORCE.get() else likes.timeline,
            cuts,
            np.bincount(likes.guests[0], minlength=len(graph.items)) if log.guests else None,
            earlier,
            cells=graph.cells,
        )
        if valid is not None or options.holdout != 0 or earlier or format_1.IN_FORCE.get():
            return data
        usual = Holdout.beside(None, test, None, options.split_seed, MAX_HELD_OUT)
        tried = likes.carved(replace(usual, test=usual.test and not data.timeline))
        trial = replace(data, train=tried.train, weights=tried.weights, valid=tried.valid, cuts=tried.cuts)
        return replace(data, trial=trial)

    @functools.cached_property
    def fingerprint(self) -> str:
        graph = self.kg.entities, self.kg.relations, self.kg.triples, self.item_entities, self.features
        likes = self.train, self.weights, self.valid.rows, self.test.rows
        times = (self.timeline.places, self.timeline.times, *self.timeline.guests) if self.timeline else ()
        return fingerprint(self.users, self.items, *likes, *graph, *times)


def read_test_likes(
    source: Any,
    users: Vocabulary,
    items: Vocabulary,
    train: np.ndarray,
    options: InteractionOptions,
    own: Sequence[HeldOut] = (),
) -> HeldOut:
    """A test file's distinct likes that are not in `train`; or that one of the `own` parts which they are."""
    log = Interactions.of(one_part(source, "test", interaction_files), options.columns).named_as(items)
    held = given_likes(log, users, items, options)[0]
    for part in own:
        if len(held) == len(part.rows) and not len(held.unknown) and among(held.rows, part.rows).all():
            return part
    return _unlearnt(held, train, "test likes", options)


def _unlearnt(held: HeldOut, train: np.ndarray, what: str, options: InteractionOptions) -> HeldOut:
    """Repeats stay. If there is nothing else, it may well be the training data, and `beyond` says so."""
    return held if options.repeats and not among(held.rows, train).all() else held.beyond(train, what)


def _learnt_until(earlier: "Record | None", likes: Likes) -> float:
    """Up to when an earlier model has learnt the log. One without repeats has yet to learn those."""
    moment = earlier.moment if earlier and likes.is_timed else None
    return moment.now if moment and not (likes.repeats and moment.loyalty is None) else -np.inf


def _item_graph(
    used: Vocabulary,
    triples: Any,
    links: Any,
    items: Any,
    types: Any,
    options: InteractionOptions,
    earlier: "Record | None",
) -> ItemGraph:
    if triples is None:
        if items is None and earlier and earlier.relations.names.to_pylist() != [TITLE]:
            raise InputError("The model to start from has a graph. Give its --triples or --items again.")
        graph = ItemGraph.from_catalogue(items, used, options)
        return graph.linked_only() if options.linked_only and items is not None else graph
    kg = KnowledgeGraph.of(triples, types, options.columns)
    if earlier:
        kg = described_like(kg, earlier.entities, earlier.relations)
        links = earlier_links(earlier) if links is None else links
    if links is None:
        graph = ItemGraph.by_name(used, kg)
    else:
        graph = ItemGraph.from_links(links, used, kg, options.columns)
    if (graph.entities[graph.items.ids(used.names)] < 0).all():
        cure = "Give --links, a table of items and their entities."
        raise InputError(
            f"No item of the interactions is linked to the graph. The items have names such as "
            f"{used.names[:3].to_pylist()}, the entities {graph.kg.entities.names[:3].to_pylist()}. "
            + (cure if links is None else "Check that the files use the same ids.")
        )
    return graph.linked_only() if options.linked_only else graph


def _link_summary(graph: ItemGraph, likes: np.ndarray) -> dict[str, Any]:
    linked = graph.entities >= 0
    return {
        "linked_items": int(linked.sum()),
        "share_of_items_linked": round(float(linked.mean()), 4),
        "share_of_interactions_linked": round(float(linked[likes[:, 1]].mean()), 4),
    } | graph.notes
