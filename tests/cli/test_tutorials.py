import json
import re
import subprocess
from pathlib import Path

import pandas as pd

DOCS = Path(__file__).parents[2] / "docs"


def follow(kgdgl, page):
    """Runs each command of a tutorial."""
    blocks = re.findall(r"```sh\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    for line in "".join(blocks).splitlines():
        if line.startswith("kgdgl "):
            outcome = kgdgl(line.removeprefix("kgdgl "))
            assert outcome.status == 0, outcome.err
        else:
            subprocess.run(line, shell=True, check=True)


def test_the_drug_tutorial_finds_the_planted_pathway(kgdgl):
    follow(kgdgl, "tutorial-drugs.md")
    best = pd.read_csv("candidates.csv").query("rank <= 3")
    assert ((best["head"] - best["tail"]) % 25 == 0).mean() > 0.5


def test_the_recommendation_tutorial_beats_popularity(kgdgl):
    follow(kgdgl, "tutorial-recommendations.md")
    metrics = json.loads(Path("runs/films/model.json").read_bytes())["metrics"]
    assert metrics["recall@10"] > 2 * metrics["baseline"]["recall@10"]
    assert len(pd.read_parquet("top-ten.parquet")) == 600 * 10


def test_the_demo_beats_its_baselines_and_shows_readable_answers(kgdgl):
    outcome = kgdgl("demo --out demo")
    assert outcome.status == 0, outcome.err
    assert all(
        words in outcome.out for words in ("recent bestsellers", "Recommended to viewer-001", "planted")
    )
    for model, figure in ("links", "mrr"), ("recommender", "recall@10"):
        metrics = json.loads(Path("demo", model, "model.json").read_bytes())["metrics"]
        assert metrics[figure] > 1.5 * metrics["baseline"][figure]
    assert "not an empty folder" in kgdgl("demo --out demo").refusal()
