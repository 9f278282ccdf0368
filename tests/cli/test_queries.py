import io
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

ASK = "--relation treats --tail 7 --tail-type disease"


def test_evaluate_repeats_the_figures_of_training(kgdgl, links, recommender):
    for model, figure, more in (links, "mrr", ["path_count"]), (recommender, "recall@10", []):
        saved = json.loads((model / "model.json").read_bytes())["metrics"]
        metrics = kgdgl(f"evaluate {model} --format json").json()
        assert (metrics["split"], metrics[figure]) == ("test", pytest.approx(saved[figure]))
        [line] = [
            line for line in kgdgl(f"evaluate {model}").out.splitlines() if line.startswith(f"{figure} ")
        ]
        others = (metrics[column][figure] for column in ("baseline", *more, "valid"))
        values = metrics[figure], *metrics["interval"][figure], *others
        assert line.replace(" to ", " ").split() == [figure, *(f"{value:.4f}" for value in values)]


def test_the_validation_part_is_measured_and_the_split_exported(kgdgl, links):
    saved = json.loads((links / "model.json").read_bytes())["metrics"]["valid"]
    row = pd.read_csv(io.StringIO(kgdgl(f"evaluate {links} --split valid --format csv").out)).iloc[0]
    assert [row["mrr"], row["interval.mrr.low"]] == pytest.approx([saved["mrr"], saved["interval"]["mrr"][0]])
    assert kgdgl(f"export {links} --split --out split").status == 0
    read = kgdgl("inspect --triples split --format json").json()
    assert (read["entities"], read["valid"]) == (700, saved["triples"])


def test_predictions_have_the_type_asked_for_and_titles(kgdgl, links):
    rows = kgdgl(f"predict {links} {ASK} --type drug -k 3 --format json").json()
    assert [(row["head_type"], row["tail"], row["rank"]) for row in rows] == [
        ("drug", "7", n) for n in (1, 2, 3)
    ]
    assert all(row["head_title"] for row in rows)


def test_a_file_of_queries_and_a_file_to_score_agree_with_one_query(kgdgl, links):
    Path("queries.csv").write_text("head,relation,tail\n7,treats,?\nnone,treats,?\n")
    assert "line 3" in kgdgl(f"predict {links} --queries queries.csv --format json").refusal()
    kgdgl(f"predict {links} --queries queries.csv --unknown skip --output answers.tsv")
    one = kgdgl(f"predict {links} --head 7 --relation treats --format json").json()
    scored = kgdgl(f"score {links} answers.tsv --format json").json()
    assert [row["tail"] for row in scored] == [row["tail"] for row in one]
    assert [row["score"] for row in scored] == pytest.approx([row["score"] for row in one], abs=1e-5)


@pytest.mark.parametrize(
    "who", ["--user viewer-002 viewer-001", "--user viewer-002 --user viewer-001", "--users users.txt"]
)
def test_users_are_answered_in_the_order_given(kgdgl, recommender, who):
    Path("users.txt").write_text("viewer-002\nviewer-001\n")
    rows = kgdgl(f"recommend {recommender} {who} -k 2 --format json").json()
    assert [row["user"] for row in rows] == ["viewer-002"] * 2 + ["viewer-001"] * 2


def test_all_users_get_candidates_that_are_not_excluded(kgdgl, data, recommender):
    films = pd.read_csv(data / "catalogue.csv")[["item"]]
    films[:20].to_csv("stock.csv", index=False)
    films[:5].to_csv("banned.csv", index=False)
    outcome = kgdgl(
        f"recommend {recommender} --all -k 2 --candidates stock.csv --exclude banned.csv --output r.parquet"
    )
    rows = pd.read_parquet("r.parquet")
    assert (outcome.status, outcome.out, rows["user"].nunique()) == (0, "", 600)
    assert set(rows["item"]) <= set(films["item"][5:20])


def test_similar_and_export_use_the_same_vectors(kgdgl, links):
    assert kgdgl(f"export {links} --out e.npz").status == 0
    [nearest] = kgdgl(f"similar {links} --entity 7 --entity-type gene -k 1 --format json").json()
    with np.load("e.npz") as export:
        vectors = dict(
            zip(zip(export["type"], export["name"], strict=True), export["embedding"], strict=True)
        )
    a, b = vectors["gene", "7"], vectors[nearest["entity_type"], nearest["entity"]]
    assert nearest["score"] == pytest.approx(a @ b / np.linalg.norm(a) / np.linalg.norm(b), abs=1e-5)
    assert "--overwrite" in kgdgl(f"export {links} --out e.npz").refusal()


def test_an_unknown_name_gets_the_nearest_and_no_partial_output(kgdgl, recommender):
    assert (
        "'viewer-001'"
        in kgdgl(f"recommend {recommender} --user viewer-002 Viewer-001 --format csv").refusal()
    )


def test_a_question_for_another_kind_of_model_is_refused(kgdgl, links, recommender):
    assert "Use predict" in kgdgl(f"recommend {links} --all").refusal()
    assert "Use recommend" in kgdgl(f"predict {recommender} {ASK}").refusal()
    assert "does not apply" in kgdgl(f"explain {links} --user a --item b").refusal()


@pytest.mark.parametrize("output", ["queries.csv", "./model/../queries.csv", "model/model.json"])
def test_output_never_replaces_an_input_or_the_model(kgdgl, links, output):
    shutil.copytree(links, "model")
    Path("queries.csv").write_text("?,treats,7\n")
    before = Path(output).read_bytes()
    assert "another name" in kgdgl(f"predict model --queries queries.csv --output {output}").refusal()
    assert Path(output).read_bytes() == before


def test_output_never_replaces_a_file_of_a_history_folder(kgdgl, recommender):
    Path("days").mkdir()
    Path("days/1.csv").write_text("user,item\nnew,The Golden Signal\n")
    assert "another name" in kgdgl(f"recommend {recommender} --history days --output days/1.csv").refusal()


def test_a_mistyped_exclusion_is_pointed_out(kgdgl, recommender):
    Path("banned.txt").write_text("The Golden Signal\nthe hidden orbit\n")
    outcome = kgdgl(f"recommend {recommender} --user viewer-001 --exclude banned.txt")
    assert outcome.status == 0 and "1 exclusions name an item" in outcome.err


def test_todays_catalogue_reaches_each_query(kgdgl, recommender, data, tmp_path):
    user, item = (data / "clicks.csv").read_text().splitlines()[1].split(",")[:2]
    (tmp_path / "old.csv").write_text(f"item,shelf\n{item},top\n")
    (tmp_path / "new.csv").write_text("item,shelf\nnew,top\nnewer,low\n")
    (tmp_path / "mine.txt").write_text(f"{item}\n")
    (tmp_path / "pairs.csv").write_text(f"{user},new\n")
    today = f"{recommender} --items old.csv --items new.csv --format json"
    found = kgdgl(f"recommend {today} --history mine.txt --where shelf=top").json()
    assert [row["item"] for row in found] == ["new"]
    assert len(kgdgl(f"similar {today} --all").json()) == 6
    assert kgdgl(f"score {today} pairs.csv").json()[0]["item"] == "new"
    assert kgdgl(f"explain {today} --history mine.txt --item new").json()[-1]["liked"] == item
    assert "is an input" in kgdgl(f"similar {today} --all --output new.csv").refusal()
