from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from kgdgl.links.paths.defaults import branching_of, path_settings
from kgdgl.links.paths.graph import PathGraph
from kgdgl.links.paths.model import PathModel
from kgdgl.links.paths.objective import PathObjective
from kgdgl.links.paths.pairs import pair_share
from kgdgl.links.paths.reasons import best_paths
from kgdgl.links.paths.scorer import PathScorer
from kgdgl.links.queries import Queries, both_directions
from kgdgl.training.loop import Plan, train
from kgdgl.training.run import Destination, started
from kgdgl.training.run_options import TrainingOptions

WORKS_AT, BASED_IN, LIVES_IN, KNOWS = range(4)


def town(people, seed):
    """People live where their firm is based, and know others at random. The last ten homes are held out."""
    draws = torch.Generator().manual_seed(seed)
    persons, firms = torch.arange(people), torch.arange(people // 4)
    firm, city, friend = (torch.randint(n, (people,), generator=draws) for n in (len(firms), 12, people))
    first_city = people + len(firms)
    parts = [
        (persons, WORKS_AT, people + firm),
        (people + firms, BASED_IN, first_city + city[firms]),
        (persons, KNOWS, friend),
        (persons, LIVES_IN, first_city + city[firm]),
    ]
    triples = torch.cat([torch.stack([h, torch.full_like(h, r), t], dim=1) for h, r, t in parts])
    return PathGraph.of(triples[:-10], first_city + 12, 4), triples[-10:]


def fitted(epochs):
    torch.manual_seed(0)
    (graph, valid), model = town(80, 0), PathModel(4, 3)
    objective = PathObjective(model, graph, graph.triples, valid, pair_share=0, lr=0.005)
    with started(TrainingOptions(device="cpu"), Destination()) as run:
        return model, train(objective, Plan(batch_size=16, epochs=epochs), run)


@pytest.fixture(scope="module")
def model():
    return fitted(5)[0]


def everyone(graph):
    return torch.arange(graph.num_entities, dtype=torch.int32)


def test_a_rule_carries_over_to_a_graph_of_other_entities(model):
    graph, held_out = town(120, 1)
    scores = PathScorer(model, graph).scores(Queries(*held_out.T[:2]), everyone(graph))
    assert scores.argmax(1).tolist() == held_out[:, 2].tolist()
    assert scores.logsumexp(1).abs().median() < 1.5


def test_targets_take_much_of_the_effort_and_all_of_the_validation():
    (graph, valid), model, asked = town(80, 0), PathModel(4, 2), []
    model.register_forward_pre_hook(lambda _, inputs: asked.append(inputs[0] % 4))
    objective = PathObjective(
        model, graph, graph.triples, valid, pair_share=0, targets=torch.tensor([BASED_IN]), lr=1
    )
    objective.loss(torch.arange(objective.examples), 0)
    assert 0.4 < (asked[0] == BASED_IN).float().mean() < 0.7 and len(asked[0].unique()) == 4
    assert objective.validate() == {}


def test_a_run_repeats_bit_for_bit():
    torch.testing.assert_close(fitted(0.5)[0].state_dict(), fitted(0.5)[0].state_dict(), rtol=0, atol=0)


def test_a_score_depends_on_no_other_query_candidate_or_thread(model):
    graph, held_out = town(120, 1)
    scorer, (queries, _) = PathScorer(model, graph), both_directions(held_out.repeat(2, 1), 4)
    scores, answers = scorer.scores(queries, everyone(graph)), torch.randint(graph.num_entities, (40, 3))
    assert torch.equal(scorer.scores_of(queries, answers), scores.gather(1, answers))
    with ThreadPoolExecutor(4) as pool:
        alone = pool.map(
            lambda i: scorer.scores(queries.of(slice(i, i + 1)), everyone(graph)[5::7]), range(40)
        )
        assert torch.equal(torch.cat(list(alone)), scores[:, 5::7])


def test_no_queries_no_candidates_and_no_facts_are_scored(model):
    graph = PathGraph.of(torch.zeros(0, 3, dtype=torch.int64), 3, 4)
    scorer, queries = PathScorer(model, graph), Queries(torch.tensor([0, 1]), torch.tensor([7, 0]))
    assert scorer.scores(queries, everyone(graph)).isfinite().all()
    assert scorer.scores(queries, everyone(graph)[:0]).shape == (2, 0)
    assert scorer.scores(queries.of(slice(0)), everyone(graph)).shape == (0, 3)
    assert best_paths(model, graph, 0, 0, 1, 5).paths == best_paths(model, graph, 0, 0, 0, 5).paths == []


def test_only_the_named_weights_depend_on_the_relations():
    few, many = (dict(PathModel(relations, 3).named_parameters()) for relations in (2, 5))
    assert {name for name in few if few[name].shape != many[name].shape} == set(PathModel.relation_weights)
    assert all(many[name].shape == (10, *few[name].shape[1:]) for name in PathModel.relation_weights)


@pytest.mark.parametrize("backwards", [False, True])
def test_paths_join_the_subject_to_the_answer_and_account_for_the_score(model, backwards):
    graph, held_out = town(120, 1)
    (person, _, city), scorer = held_out[0].tolist(), PathScorer(model, graph)
    subject, relation, answer = (city, LIVES_IN + 4, person) if backwards else (person, LIVES_IN, city)
    paths, score, pathless = best_paths(model, graph, subject, relation, answer, 1000)
    asked = Queries(torch.tensor([subject]), torch.tensor([relation]))
    assert score == pytest.approx(scorer.scores_of(asked, torch.tensor([[answer]])).item(), abs=1e-4)
    assert sum(path.contribution for path in paths) == pytest.approx(score - pathless, rel=1e-4)
    assert graph.triples[paths[0].rows][:, 1].tolist() == [WORKS_AT, BASED_IN][:: -1 if backwards else 1]
    for path in paths:
        node = subject
        for head, _, tail in graph.triples[path.rows].tolist():
            assert node in (head, tail)
            node = head + tail - node
        assert node == answer


def test_pairs_are_hidden_as_often_as_makes_training_resemble_the_held_out_facts():
    mirrored = torch.tensor([[2 * i + side, 0, 2 * i + 1 - side] for i in range(10) for side in (0, 1)])
    graph = PathGraph.of(torch.cat([mirrored, torch.tensor([[0, 0, i] for i in range(20, 40)])]), 40, 2)
    linked, unlinked = [0, 1, 1], [2, 1, 30]
    for count, share in (0, 1), (1, 0.5), (2, 0), (4, 0):
        assert pair_share(graph, torch.tensor([linked] * count + [unlinked] * (4 - count))) == share


@pytest.mark.parametrize(("pair_share", "mirrors", "left"), [(0, None, 2), (0, [1, 0, -1], 1), (1, None, 0)])
def test_a_fact_is_hidden_alone_or_with_its_mirror_or_with_its_pair(pair_share, mirrors, left):
    triples, model, seen = torch.tensor([[0, 0, 1], [1, 1, 0], [0, 2, 1]]), PathModel(3, 2), []
    model.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[1].sum(1).tolist()))
    hidden = {"pair_share": pair_share, "mirrors": mirrors and torch.tensor(mirrors)}
    PathObjective(model, PathGraph.of(triples, 2, 3), triples, triples[:0], lr=1, **hidden).loss(
        torch.arange(4), 0
    )
    assert seen == [[left] * 4]


def test_paths_go_deeper_along_a_chain_than_through_a_hub_of_the_same_size():
    chain, star = (torch.tensor([[i + 1, 0, i * step] for i in range(999)]).numpy() for step in (1, 0))
    assert [path_settings(1000, 1, 999, branching_of(triples)).layers for triples in (chain, star)] == [6, 3]


def test_the_work_is_bounded_and_follows_the_facts_that_are_wanted():
    def queries(triples, targets=0):
        return 2 * triples * path_settings(10**5, 500, triples, targets=targets).passes

    assert queries(10**8) == pytest.approx(queries(10**7))
    assert queries(10**7, targets=500) == pytest.approx(queries(1000))


def test_the_top_path_matters_more_than_other_edges_at_its_entities(model):
    graph, held_out = town(120, 1)

    def score_without(rows, fact):
        kept = ~torch.isin(torch.arange(len(graph.triples)), rows)
        scorer = PathScorer(model, PathGraph.of(graph.triples[kept], graph.num_entities, 4))
        return scorer.scores_of(Queries(fact[:1], fact[1:2]), fact[None, 2:])

    for fact in held_out:
        top = torch.tensor(best_paths(model, graph, *fact.tolist(), 1).paths[0].rows)
        near = (
            torch.isin(graph.triples[:, ::2], graph.triples[top, ::2])
            .any(1)
            .index_fill(0, top, False)
            .nonzero()
        )
        assert score_without(top, fact) < score_without(near[torch.randperm(len(near))[: len(top)]], fact)
