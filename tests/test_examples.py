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
