"""The settings of link prediction that follow from a graph's size, and the memory that they take.

None depends on the machine, so a run gives the same model, and resumes, anywhere.
"""

import dataclasses
import math
from dataclasses import dataclass

from kgdgl.links.decoders import decoder_file
from kgdgl.links.options import LinkOptions
from kgdgl.links.paths.defaults import PathSettings, frontier_of, path_settings
from kgdgl.links.paths.shortlists import query_cost
from kgdgl.own import Own
from kgdgl.training.encoder_options import WHOLE_GRAPH
from kgdgl.training.memory import Need
from kgdgl.training.processes import process_count

# Vectors narrow, and negatives grow fewer, to keep their products with the graph's size below these.
_ENTITY_DIMS, _TRIPLE_DIMS, _TRIPLE_NEGATIVES = 1 << 25, 1 << 28, 1 << 30
_EPOCH_PRODUCTS = 3e11  # triples times width times negatives
#: The share of a time budget that has passed when the tables stop, if paths follow.
TABLES_SHARE = 0.45
_MANY_ENTITIES = 1 << 17
_SAMPLED_MESSAGES = 8
_TRIPLE_DIMS_PER_MINUTE = 8e8  # triples times width that two cores train in a minute
_PATH_SCORES_PER_MINUTE, _FEWEST_TESTED, _MOST_TEST_SCORES = 7e8, 2000, 1e9
_ENOUGH_DEGREE = 20
#: Beyond these, trials would take longer than they are worth.
FEWEST_TRIED_EPOCHS, MOST_TRIED_TRIPLES = 8, 1_000_000
_EPOCHS_IN_A_BUDGET = 20  # a budget buys width only once it has bought this many epochs


@dataclass(frozen=True)
class GraphSize:
    entities: int
    relations: int
    triples: int
    branching: float | None = None
    targets: int = 0  # triples with a target relation

    @property
    def for_paths(self) -> PathSettings:
        return path_settings(self.entities, self.relations, self.triples, self.branching, self.targets)


def filled(options: LinkOptions, size: GraphSize) -> LinkOptions:
    """`options` with everything set but the regularisation, which trials choose."""
    options = options.filled(paths=_paths(options, size))
    options = options.filled(
        frontier=frontier_of(options.paths or 0, size.triples, bool(size.targets)),
        layers=_layers(options, size),
        dim=_dim(options, size),
        batch_size=_power_of_two(size.triples / 32, 16, 256 if _compares_itself(options) else 2048),
        negatives=_negatives(options, size),
        epochs=_epochs(size),
        lr=decoder_file(options.decoder).RATE if options.residual and options.loss != "binary" else 0.003,
        # Predicting the relation teaches more the more relations there are to tell apart.
        relation_loss=0.0 if isinstance(options.loss, Own) else round(min(1.0, size.relations / 200), 2),
        patience=max(8, _epochs(size) // 3),
    )
    assert options.dim
    input_dim = (
        min(options.dim, 32 if size.entities > _MANY_ENTITIES else 64) if options.residual else options.dim
    )
    return options.filled(input_dim=input_dim, neighbors=_neighbors(options, size))


def unhurried(options: LinkOptions, given: LinkOptions, size: GraphSize) -> LinkOptions:
    """Filled `options`, with the epochs and the rate of a run that starts from nothing."""
    return filled(dataclasses.replace(options, epochs=given.epochs, lr=given.lr), size)


def memory_needs(options: LinkOptions, size: GraphSize, on_cpu: bool = True) -> list[Need]:
    """The main parts of what training takes, beyond the data."""
    assert (
        options.dim and options.input_dim and options.batch_size and options.negatives and options.neighbors
    )
    layers = options.layers or 0
    width, everyone = options.input_dim * bool(layers), options.loss == "binary"
    parts = process_count() if options.shard else 1
    spills = parts > 1 and on_cpu and options.residual and layers > 0
    copies = 2 if options.residual else 3  # the weights and the optimiser's state
    encoded = size.entities if everyone else 2 * options.batch_size + min(options.negatives, size.entities)
    if everyone or options.neighbors == WHOLE_GRAPH:
        messages, sources = 2 * size.triples, size.entities
    else:
        messages = min(2 * size.triples, encoded * (options.neighbors + 1) ** layers)
        sources = min(size.entities, messages)
    step = 8 * (encoded * options.dim + layers * sources * width) + layers * 8 * messages
    step += 4 * layers * messages * width * isinstance(options.composition, Own)
    pairs = 2 * options.batch_size * min(size.entities, size.entities if everyone else options.negatives)
    step += pairs * (options.dim * _compares_itself(options) + 4 * isinstance(options.loss, Own))
    maps = 8 * options.batch_size * 2 * options.dim * options.filters * (options.decoder == "conve")
    narrower = "a smaller --dim" + ("" if options.shard else ", or --shard under torchrun")
    return [
        Need(
            "the entity tables and their optimiser",
            4 * copies * size.entities * (options.dim + width) / parts,
            narrower,
        ),
        Need("the encoded entities", 4 * size.entities * (options.dim * (not spills) + width), narrower),
        Need("the graph's index", 2 * size.triples * (28 + 32 * bool(options.paths)), "fewer triples"),
        Need(
            "one step",
            4 * (step + maps),
            "--loss softmax with a smaller --batch-size, --neighbors or --negatives",
        ),
    ]


def _paths(options: LinkOptions, size: GraphSize) -> int:
    """No path model where scoring the test alone would take too much of a budget."""
    scores = query_cost(size.entities) * max(
        _FEWEST_TESTED, min(size.triples / 7, _MOST_TEST_SCORES / size.entities)
    )
    if options.max_minutes and scores > options.max_minutes * _PATH_SCORES_PER_MINUTE / 3:
        return 0
    return size.for_paths.layers


def _layers(options: LinkOptions, size: GraphSize) -> int:
    """Beside paths, a layer adds only where rows have few facts, or where no trial guards their start."""
    is_sparse = 2 * size.triples < _ENOUGH_DEGREE * size.entities
    is_untried = (options.epochs or _epochs(size)) < FEWEST_TRIED_EPOCHS or size.triples > MOST_TRIED_TRIPLES
    return int(is_sparse or is_untried or not options.paths)


def _dim(options: LinkOptions, size: GraphSize) -> int:
    widest = min(
        decoder_file(options.decoder).WIDEST,
        2 * size.entities,
        _ENTITY_DIMS / size.entities,
        _TRIPLE_DIMS / size.triples,
    )
    if options.max_minutes:
        widest = min(
            widest, options.max_minutes * _TRIPLE_DIMS_PER_MINUTE / (_EPOCHS_IN_A_BUDGET * size.triples)
        )
    return _power_of_two(widest, 128, 1024)


def _epochs(size: GraphSize) -> int:
    """24, but up to twice that for a small graph, which can afford it, and fewer for a large one.

    There a target halves them, as the time does more for the paths' wider frontier.
    """
    affordable = (1.5e7 if size.targets else 3e7) / size.triples
    return round(max(3, min(48, max(24, 2e6 / size.triples), affordable)))


def _negatives(options: LinkOptions, size: GraphSize) -> int:
    own_l1 = isinstance(options.decoder, Own) and options.decoder.part.l1
    if options.decoder in ("transe", "rotate") or own_l1 or _compares_itself(options):
        return 256  # a distance costs far more than a matrix product
    wanted = min(size.entities / 6, _EPOCH_PRODUCTS / (size.triples * _dim(options, size)))
    return _power_of_two(min(max(1024, wanted), _TRIPLE_NEGATIVES / size.triples), 256, 4096)


def _compares_itself(options: LinkOptions) -> bool:
    """Whether a step holds a vector for each pair of a query and a candidate."""
    return isinstance(options.decoder, Own) and not options.decoder.part.is_fused


def _neighbors(options: LinkOptions, size: GraphSize) -> int:
    """The whole graph, where a batch's sample would be most of it."""
    assert options.batch_size and options.negatives
    sampled = (2 * options.batch_size + options.negatives) * _SAMPLED_MESSAGES
    whole = options.loss == "binary" or (size.triples <= sampled and not options.shard)
    return WHOLE_GRAPH if whole else _SAMPLED_MESSAGES


def _power_of_two(value: float, low: int, high: int) -> int:
    return 2 ** int(math.log2(min(max(value, low), high)))
