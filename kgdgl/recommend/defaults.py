"""A recommender's defaults and its need of memory, from the size and shape of its data."""

from typing import TypeVar

from kgdgl.recommend.facts import RecommenderFacts
from kgdgl.recommend.objective.history_examples import Splitter
from kgdgl.recommend.options import KGNNLSOptions, RecommenderOptions
from kgdgl.training.memory import Need
from kgdgl.training.ranks import process_count

OptionsT = TypeVar("OptionsT", bound=RecommenderOptions)


def filled(options: OptionsT, facts: RecommenderFacts) -> OptionsT:
    """`options` with every size and rate decided."""
    if options.architecture == "paper":
        return options.filled(dim=16, negatives=1, batch_size=128, lr=5e-4, l2=1e-4, epochs=50, patience=5)
    examples = len(Splitter(facts.likes).owners)
    spread = options.neighbors ** max(options.hops - 1, 0)
    options = options.filled(
        batch_size=max(16, min(4096 // spread, max(examples // 128, min(256, examples // 8))))
    )
    assert options.batch_size
    epochs = min(60, max(4, round(300 * options.batch_size / examples)))
    return options.filled(dim=128, negatives=512, lr=0.05, l2=30.0, epochs=epochs)


def memory_needs(options: RecommenderOptions, facts: RecommenderFacts) -> list[Need]:
    assert options.dim and options.batch_size and options.negatives
    paper, row = options.architecture == "paper", 4 * options.dim
    rows = (len(facts.nodes) + paper * len(facts.users)) / (process_count() if options.shard else 1)
    leaves, inner = options.neighbors**options.hops, options.neighbors ** max(options.hops - 1, 0)
    trees = options.batch_size * (1 + options.negatives if paper else Splitter(facts.likes).targets)
    step = trees * (48 * leaves + 10 * row * inner) + 6 * row * min(trees * leaves, len(facts.nodes))
    if not paper:
        negatives = min(options.negatives, len(facts.items))
        queries = options.batch_size * (
            2**options.hops if getattr(options, "aggregator", "") == "concat" else 1
        )
        step += 24 * queries * (negatives * inner + min(negatives * leaves, len(facts.nodes)))
    if isinstance(options, KGNNLSOptions) and options.ls_weight:
        step += 80 * (trees if paper else 256) * options.neighbors**options.ls_hops
    fields = 32 * options.neighbors * (len(facts.items) if options.hops < 2 else len(facts.nodes))
    return [
        Need("the embeddings and their optimiser", rows * row * (3 if paper else 2), "a smaller --dim"),
        Need("one step", step + fields, "a smaller --batch-size, --neighbors or --hops"),
        Need("the likes and the graph", 32 * len(facts.likes) + 100 * len(facts.triples), "less data"),
    ]
