"""The path model's speed on FB15k-237, beside the same model in stock DGL: python -m bench.path_speed."""

import itertools
import time

import torch
from torch import Tensor

from bench.command import public_data
from bench.peers import require_quick_dgl
from bench.results import report
from bench.steps import briefly
from kgdgl.benchmarks.timing import in_turn, side_by_side
from kgdgl.cli.allocator import keep_freed_memory
from kgdgl.links.data import LinkData
from kgdgl.links.graph import known_answers
from kgdgl.links.options import LinkOptions
from kgdgl.links.paths.defaults import path_settings
from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.paths.model import PathModel
from kgdgl.links.paths.objective import PathObjective
from kgdgl.links.paths.scorer import PathScorer
from kgdgl.links.queries import Queries, both_directions
from kgdgl.links.ranks import link_ranks
from kgdgl.ops.adjacency import edges_of
from kgdgl.ops.path_reference import HEAD_ROWS, LAYER_ROWS, PRIOR, WIDTH, PathLimits
from kgdgl.ops.paths import path_values

DENSE_BATCH, DENSE_RIVALS, WARM_STEPS = 4, 256, 100
METHOD = (
    f"FB15k-237 with default settings, after {WARM_STEPS} steps. A training step includes the optimiser. "
    f"The DGL side has the same weights and equations, and is checked to give the scores of ours without "
    f"sampling. It runs `update_all(u_mul_e, sum)` over the whole graph for {DENSE_BATCH} queries at a time, "
    f"scores {DENSE_RIVALS} rivals each, and is spared the hiding of facts. "
    "The whole test ranks each fact in both directions among all entities."
)


class DenseModel:
    """Every node has a state for every query, [nodes, queries, WIDTH], as in NBFNet."""

    def __init__(self, model: PathModel, graph: PathGraph) -> None:
        import dgl

        self.model, self.size = model, 2 * graph.num_relations
        sources, self.kinds, targets = edges_of(graph.adjacency, torch.arange(graph.num_entities))
        self.graph = dgl.graph((sources, targets), num_nodes=graph.num_entities)
        self.counts = torch.zeros(graph.num_entities, self.size)
        self.counts.index_put_((sources, self.kinds), torch.ones(()), accumulate=True)

    def scores(self, queries: Queries, candidates: Tensor) -> Tensor:
        subjects, relations = (part.long() for part in queries)
        own, basis, matrices, kinds = self.model(relations, self.counts[subjects])
        numbers, sizes = torch.arange(len(subjects)), 1 + self.counts.sum(1)[:, None, None]
        states = torch.zeros(len(sizes), len(subjects), WIDTH).index_put((subjects, numbers), own[:, 0])
        reached = torch.zeros(len(sizes), len(subjects), 1).index_put((subjects, numbers), torch.ones(()))
        for layer in range(self.model.layers):
            row = dict(zip(LAYER_ROWS, own[:, 1 + layer * len(LAYER_ROWS) :].unbind(1), strict=False))
            vectors = torch.einsum("qj,rjw->rqw", row["mix"][:, : basis.shape[2]], basis[:, layer])
            for name, ids in ("same", relations), ("inverse", self._inverse(relations)):
                vectors = vectors.index_put((ids, numbers), row[name], accumulate=True)
            sums = self._sums(states, vectors.index_select(0, self.kinds))
            reached = (reached + self._sums(reached)).clamp(max=1)
            scaled = sums * (row["sum"] + row["root"] / sizes.sqrt() + row["mean"] / sizes)
            mixed = (
                scaled @ matrices[layer, 0]
                + states @ matrices[layer, 1]
                + row["bias"]
                + row["degree"] * sizes.log()
            )
            norm = (mixed.square().mean(2, keepdim=True) + 0.01).rsqrt()
            states = (
                states
                + reached * (mixed * norm * row["gain"] + row["shift"] + norm.sqrt() * row["size"]).relu()
            )
        row = dict(
            zip(
                HEAD_ROWS,
                own[:, -2 * len(HEAD_ROWS) :].view(len(own), -1, 1, 2 * WIDTH).unbind(1),
                strict=True,
            )
        )
        count = self.counts[candidates, self._inverse(relations)[:, None]].log1p()[..., None]
        hidden = states[candidates, numbers[:, None]] @ torch.cat([*matrices[-1]], dim=1) + row["bias"]
        hidden = hidden + self.counts[candidates].log1p() @ kinds + sizes[candidates, 0].log() * row["degree"]
        hidden = hidden + count * row["count"] + (count > 0) * row["seen"]
        return (hidden.relu() * row["out"]).sum(2) + count[..., 0] + PRIOR

    def _inverse(self, relations: Tensor) -> Tensor:
        return (relations + self.size // 2) % self.size

    def _sums(self, states: Tensor, vectors: Tensor | None = None) -> Tensor:
        import dgl.function as fn

        with self.graph.local_scope():
            self.graph.ndata["h"] = states
            if vectors is not None:
                self.graph.edata["w"] = vectors
            message = fn.copy_u("h", "m") if vectors is None else fn.u_mul_e("h", "w", "m")
            self.graph.update_all(message, fn.sum("m", "sum"))
            return self.graph.ndata["sum"]


def training_rates(model: PathModel, graph: PathGraph, batch_size: int, lr: float) -> dict[str, float]:
    """Queries a second, by side."""
    objective = PathObjective(model, graph, graph.triples, graph.triples[:0], pair_share=1, lr=lr)
    dense, optimizers, seeds = DenseModel(model, graph), objective.optimizers(), itertools.count()

    def step(loss: Tensor) -> None:
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()

    def ours() -> None:
        step(objective.loss(torch.randint(objective.examples, (batch_size,)), next(seeds)))

    def dense_batch() -> tuple[Queries, Tensor]:
        facts = graph.triples[torch.randint(len(graph.triples), (DENSE_BATCH // 2,))].long()
        queries, answers = both_directions(facts, graph.num_relations)
        rivals = torch.randint(graph.num_entities, (DENSE_BATCH, DENSE_RIVALS))
        return queries, torch.cat([answers[:, None], rivals], dim=1)

    for _ in range(WARM_STEPS):
        ours()
    queries, candidates = dense_batch()
    asked, weights = model.asking(graph, queries, torch.full_like(queries.subjects, -1))
    exact = path_values(asked, candidates.int(), weights, PathLimits(*[2 * len(graph.triples)] * 2))
    torch.testing.assert_close(dense.scores(queries, candidates), exact, rtol=1e-3, atol=1e-3)
    sides = {"kgdgl": ours, "DGL": lambda: step(-dense.scores(*dense_batch()).log_softmax(1)[:, 0].mean())}
    times = side_by_side(sides, seconds=3, rounds=3)
    return {"kgdgl": batch_size / times["kgdgl"].median, "DGL": DENSE_BATCH / times["DGL"].median}


def answering_times(scorer: PathScorer, data: LinkData) -> dict[str, object]:
    graph, test = scorer.graph, torch.as_tensor(data.test.rows).long()
    queries, answers = both_directions(test, graph.num_relations)
    everyone = torch.arange(graph.num_entities, dtype=torch.int32)
    known = known_answers(torch.cat([graph.triples, test]), queries, graph.num_entities, graph.num_relations)
    one = in_turn(
        lambda at: scorer.scores(queries.of(slice(at, at + 1)), everyone),
        torch.randperm(len(answers)).tolist(),
    )
    single, began = briefly(one, 1.0), time.perf_counter()
    link_ranks(scorer, queries, answers, known, everyone)
    return {"One query over all entities": single, "The whole test": f"{time.perf_counter() - began:.0f} s"}


def main() -> None:
    require_quick_dgl()
    keep_freed_memory()
    torch.manual_seed(0)
    data = LinkData.read(public_data("fb15k-237"), options=LinkOptions())
    graph = PathGraph.of(torch.as_tensor(data.train), len(data.entities), len(data.relations))
    settings = path_settings(graph.num_entities, graph.num_relations, len(graph.triples))
    model = PathModel(graph.num_relations, settings.layers)
    rates = training_rates(model, graph, settings.batch_size, settings.lr)
    figures = {
        "Training queries a second": rates["kgdgl"],
        "The same, densely in stock DGL": rates["DGL"],
        "Speed-up": f"{rates['kgdgl'] / rates['DGL']:,.0f}x",
        **answering_times(PathScorer(model.eval(), graph), data),
    }
    report("path-speed", [{"Work": work, "Figure": figure} for work, figure in figures.items()], METHOD)


if __name__ == "__main__":
    main()
