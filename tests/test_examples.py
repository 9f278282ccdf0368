import runpy
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name):
    return runpy.run_path(str(EXAMPLES / name))


def test_the_link_example_ranks_drugs():
    assert run("predict_links.py")["candidates"]["head_type"].tolist() == ["drug"] * 5


def test_the_recommender_example_beats_popularity():
    metrics = run("recommend_from_frames.py")["model"].metrics
    assert metrics["recall@10"] > metrics["baseline"]["recall@10"]


def test_a_users_own_model_learns():
    assert run("own_model.py")["accuracy"] > 0.9


def test_the_search_prunes_and_its_best_model_loads_with_its_decoder():
    found = run("search_own_decoder.py")
    study, best = found["study"], found["best"]
    assert {trial.state.name for trial in study.trials} == {"COMPLETE", "PRUNED"}
    assert best.evaluate(split="valid")["mrr"] == study.best_value
    assert found["test"] == best.metrics and best.metrics["mrr"] > 2 * best.metrics["baseline"]["mrr"]
