from pathlib import Path

import pytest

QUICK = "--fanouts 3 --batch-sizes 50 --threads 1 --format json"


@pytest.fixture(autouse=True)
def brief(monkeypatch):
    monkeypatch.setattr("kgdgl.cli.bench._SECONDS", 0)


def test_sampling_on_a_users_graph_gives_rows_and_a_plot(kgdgl, data):
    rows = kgdgl(f"bench sampling --triples {data}/triples.tsv {QUICK}").json()
    assert [(row["kind"], row["hops"], row["fanout"], row["batch_size"]) for row in rows] == [
        (kind, hops, 3, 50) for kind in ("uniform", "weighted", "by-relation") for hops in (1, 2)
    ]
    assert all(row["ratio"] == pytest.approx(row["dgl_ms"] / row["kgdgl_ms"]) for row in rows)
    assert Path("kgdgl-sampling.png").read_bytes().startswith(b"\x89PNG")


def test_a_batch_may_be_larger_than_the_generated_graph(kgdgl):
    assert len(kgdgl(f"bench sampling --nodes 20 --kinds weighted --plot chart.svg {QUICK}").json()) == 2
    assert "<svg" in Path("chart.svg").read_text()


@pytest.mark.parametrize(
    "flags",
    [
        "--fanouts 4,8",
        "--fanouts 5000",
        "--hops 99",
        "--kinds all",
        "--threads 0",
        "--plot a.txt",
        "--plot no/a.png",
    ],
)
def test_bad_settings_are_refused_before_any_work(kgdgl, flags):
    assert "Taking" not in kgdgl(f"bench sampling {flags}").refusal()
