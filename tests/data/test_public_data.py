"""The public data sets read as published, with the counts that their authors give."""

import pytest

from kgdgl.classify.graphs.data import GraphData
from kgdgl.classify.nodes.data import NodeData
from kgdgl.links.data import LinkData
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.options import InteractionOptions


def counts(data, names):
    return [data.summary[name] for name in names.split()]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("fb15k-237", [237, 272_115, 17_535, 20_466]),
        ("wn18rr", [11, 86_835, 3_034, 3_134]),
        ("codex-s", [42, 32_888, 1_827, 1_828]),
        ("umls", [46, 5_216, 652, 661]),
    ],
)
def test_link_benchmarks(public_data, name, expected):
    assert counts(LinkData.read(public_data / name), "relations train valid test") == expected


def test_lastfm_under_the_papers_protocol(public_data):
    options = InteractionOptions(linked_only=True, holdout=0.2)
    data = RecommendationData.read(public_data / "lastfm", public_data / "lastfm", options=options)
    assert counts(data, "users items interactions triples test") == [1_872, 3_846, 21_173, 15_518, 4_235]


def test_movielens_with_its_graph_or_its_catalogue(public_data):
    folder = public_data / "ml-100k"
    data = RecommendationData.read(folder, folder, options=InteractionOptions(min_rating=1))
    assert counts(data, "users items interactions triples") == [943, 1_682, 100_000, 91_631]
    data = RecommendationData.read(folder, items=folder / "ml-100k.item")
    assert data.kg.relations.names.to_pylist() == ["class", "release_year", "title"]
    assert data.summary["linked_items"] == 1_682


def test_rdf_mutag(public_data):
    data = NodeData.read(public_data / "mutag-rdf", public_data / "mutag-rdf")
    assert counts(data, "triples classes test test_with_unknown_names") == [74_227, 2, 68, 0]
    assert len(data.train) + len(data.valid) == 272


@pytest.mark.parametrize(("name", "graphs"), [("tu-mutag", 188), ("tu-ptc-mr", 344)])
def test_tu_folders(public_data, name, graphs):
    assert counts(GraphData.read(public_data / name), "graphs classes") == [graphs, 2]
