import json

import pytest

from bench import headlines, results

MACHINE = {"processor": "any", "threads": 2}


@pytest.fixture(autouse=True)
def work(monkeypatch, tmp_path):
    monkeypatch.setattr(results, "WORK", tmp_path)


def summed_up(folder):
    headlines.main(["--chart", str(folder / "speed.png")])
    rows = json.loads((folder / "headlines.json").read_text())["rows"]
    return {(row["Work"], row["Beside"]): row for row in rows}


def test_each_headline_sums_up_its_own_rows(tmp_path):
    cases = [("PyKEEN", 10.0), ("PyKEEN", 30.0), ("PyKEEN", 80.0), ("DGL, edge-wise", 5.0)]
    results.report("layers", [{"Beside": peer, "Ratio": ratio} for peer, ratio in cases], facts=MACHINE)
    row = summed_up(tmp_path)["CompGCN layer", "PyKEEN"]
    assert (row["Lowest"], row["Median"], row["Highest"], row["Cases on target"]) == (10, 30, 80, "2 of 3")
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_a_lost_race_counts_against_us_and_a_missing_peer_has_no_figure(tmp_path):
    results.report("pykeen-race", [{"Ratio": 50.0}, {"Ratio": "not reached"}], facts=MACHINE)
    results.report("pykeen-evaluation", [{"PyKEEN": "pykeen is missing"}], facts=MACHINE)
    rows = summed_up(tmp_path)
    assert rows["Time to the same MRR", "PyKEEN"]["Cases on target"] == "1 of 2"
    assert rows["Filtered evaluation", "PyKEEN"]["Cases on target"] == "no figure"


def test_results_on_different_thread_counts_are_not_mixed(tmp_path):
    results.report("pykeen-race", [{"Ratio": 50.0}], facts=MACHINE)
    results.report("pykeen-evaluation", [{"Ratio": 50.0}], facts={**MACHINE, "threads": 1})
    with pytest.raises(SystemExit, match="thread count"):
        summed_up(tmp_path)
