import shutil

import pytest

from bench import headlines, page, results
from bench.peers import ROOT
from kgdgl.benchmarks.timing import Timing


@pytest.fixture
def save(monkeypatch, tmp_path):
    """Saves a row beside a copy of the page, and gives its file."""
    monkeypatch.setattr(results, "WORK", tmp_path)
    shutil.copy(ROOT / "docs/benchmarks.md", tmp_path)

    def saved(job, ours, threads=2, **peers):
        row = headlines.row(job, Timing([ours]), {name: Timing([time]) for name, time in peers.items()})
        results.report(job, [row], facts=results.machine() | {"threads": threads})
        return tmp_path / f"{job}.json"

    return saved


def test_a_job_stands_beside_its_quickest_peer_even_where_we_lose(save, tmp_path):
    before = (tmp_path / "benchmarks.md").read_text()
    rows = [save("won", 0.0436, slow=1.53, quick=0.28), save("lost", 2, other=1), save("alone", 1.4)]
    page.rewrite(rows, tmp_path)
    after = (tmp_path / "benchmarks.md").read_text()
    assert "| won | 44 ms | quick | 280 ms | 6.4× |\n| lost | 2 s | other | 1 s | 0.5× |\n" in after
    assert "| alone | 1.4 s |  |  |  |\n" in after
    assert after.split(page.BEGIN)[0] == before.split(page.BEGIN)[0]
    assert after.split(page.END)[1] == before.split(page.END)[1]
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")


def test_rows_of_different_thread_counts_are_not_mixed(save, tmp_path):
    with pytest.raises(SystemExit, match="thread counts"):
        page.rewrite([save("a", 1, peer=2), save("b", 1, threads=1, peer=2)], tmp_path)


def test_a_missing_job_leaves_the_page_as_it_was(save, tmp_path):
    with pytest.raises(SystemExit, match="not been measured: b"):
        page.rewrite([save("a", 1, peer=2), tmp_path / "b.json"], tmp_path)
    assert (tmp_path / "benchmarks.md").read_text() == (ROOT / "docs/benchmarks.md").read_text()
