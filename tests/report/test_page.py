import dataclasses
from html.parser import HTMLParser

import pandas as pd
import pytest

from kgdgl.report.curves import curve
from kgdgl.report.page import Page, write_report

HOSTILE = '<script>alert(1)</script><img src="x">'
RUN = Page(
    title="CompGCN",
    options={"dim": 8, "target_relation": (HOSTILE,)},
    summary={"entities": 3, "columns": {HOSTILE: "left out"}},
    metrics={"split": "test", "mrr": 0.5, "baseline": {"name": "frequency", "mrr": 0.125}},
    history=[{"epoch": 1, "loss": 2.0, "valid": None}, {"epoch": 2, "loss": 1.0, "valid": 0.5}],
    monitored="mrr",
    breakdown=pd.DataFrame({"relation": [HOSTILE], "count": [3], "mrr": [0.5]}),
    samples=pd.DataFrame({"head": [HOSTILE], "score": [float("nan")]}),
)


class Page(HTMLParser):
    def __init__(self, run, folder):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        write_report(folder / "report.html", run)
        self.feed((folder / "report.html").read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes |= dict(attrs).keys()

    def handle_data(self, data):
        self.texts.append(data)


def test_names_stay_text_and_nothing_is_loaded(tmp_path):
    page = Page(RUN, tmp_path)
    assert page.texts.count(HOSTILE) == 3
    assert not {"script", "img", "link"} & set(page.tags)
    assert not {"src", "href"} & page.attributes


def test_the_page_has_curves_and_the_baseline(tmp_path):
    page = Page(RUN, tmp_path)
    assert page.tags.count("polyline") == 2
    assert {"frequency", "0.1250", "Results by relation", "Sample answers"} <= set(page.texts)


def test_a_run_without_held_out_data_has_a_page(tmp_path):
    bare = dataclasses.replace(RUN, metrics={}, history=RUN.history[:1], breakdown=pd.DataFrame())
    page = Page(bare, tmp_path)
    assert page.tags.count("polyline") == 1
    assert "Results by relation" not in page.texts


@pytest.mark.parametrize("losses", [[0.0], [3.0, 3.0], [-2.0, 7e8], [0.81, float("nan"), 0.8100001]])
def test_a_curve_stays_inside_its_axes(losses):
    line = curve([{"epoch": epoch + 1, "loss": loss} for epoch, loss in enumerate(losses)], "loss", "")
    assert all(-1e-6 <= share <= 1 + 1e-6 for point in line.points for share in point)


def test_points_agree_with_the_tick_labels():
    line = curve([{"epoch": 5, "loss": 3.0}, {"epoch": 10, "loss": 0.5}], "loss", "")
    assert line.points == [(0.5, 1.0), (1.0, 0.0)]
    assert (line.x_ticks[-1], line.y_ticks[0], line.y_ticks[-1]) == ((1, "10"), (0, "0.5"), (1, "3"))
