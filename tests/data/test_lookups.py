import numpy as np
import pandas as pd
import pytest

from kgdgl import InputError, KnowledgeGraph
from kgdgl.data.lookups import (
    ASKED,
    read_names,
    read_queries,
    read_triples,
)
from kgdgl.data.reading_options import ReadingOptions
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.links.supplied_negatives import read_negatives

OPTIONS = ReadingOptions()
NAMES, RELATIONS = Vocabulary.of(["alga", "entity", "Smith, John", "7"]), Vocabulary.of(["isa"])


@pytest.fixture
def typed():
    """Diseases 0 and 1 are the entities 0 and 1; drugs 0 and 1 are 2 and 3."""
    frame = pd.DataFrame(
        {"head": [0, 1], "head_type": "drug", "relation": 5, "tail": [1, 0], "tail_type": "disease"}
    )
    kg = KnowledgeGraph.from_frame(frame)
    return kg.entities, kg.relations


def test_triples_keep_their_order_and_repeats(file):
    lookup = read_triples(file("7,isa,alga\nalgae,isa,7\n7,isa,alga\n"), NAMES, RELATIONS, OPTIONS)
    assert lookup.ids.tolist() == [[3, 0, 0], [-1, 0, 3], [3, 0, 0]]
    assert lookup.frame()["head"].tolist() == ["7", "algae", "7"]
    with pytest.raises(InputError, match=r"line 2: Unknown head 'algae'. Did you mean 'alga'"):
        lookup.required()


def test_a_query_asks_for_one_end(file):
    assert read_queries(file("?\tisa\talga\n7\tisa\t?\n"), NAMES, RELATIONS, OPTIONS).required().tolist() == [
        [ASKED, 0, 0],
        [3, 0, ASKED],
    ]
    with pytest.raises(InputError, match=r"line 2.*either the head or the tail"):
        read_queries(file("?,isa,alga\n?,isa,?\n"), NAMES, RELATIONS, OPTIONS)


def test_the_relation_settles_an_id_that_two_types_share(file, typed):
    assert read_queries(file("0,5,?\n?,5,0\ndisease::1,5,?\n"), *typed, OPTIONS).ids.tolist() == [
        [2, 0, ASKED],
        [ASKED, 0, 0],
        [1, 0, ASKED],
    ]


@pytest.mark.parametrize(
    "content",
    [
        "entity\nSmith, John\n",
        'id\nentity\n"Smith, John"\n',
        "drug_id\nentity\nSmith, John",
        "Approved drugs\n\nid\nentity\nSmith, John\n",
        "# Exported today\nid\nentity\nSmith, John\n",
        "rank;node\n1;entity\n2;Smith, John\n",
    ],
)
def test_a_list_of_names_loses_none_to_a_header_or_a_comma(file, content):
    assert read_names(file(content), NAMES, "entity", OPTIONS).required().tolist() == [[1], [2]]


def test_known_names_above_a_blank_line_are_no_title(file):
    assert read_names(file("alga\n\nid\n7\n"), NAMES, "entity", OPTIONS).ids[:, 0].tolist() == [0, -1, 3]


def test_a_single_name_with_a_comma_is_one_name(file):
    assert read_names(file("Smith, John\n"), NAMES, "entity", OPTIONS).required().tolist() == [[2]]


def test_names_come_from_lists_series_and_arrays(typed):
    for source in (["7", "alga"], pd.Series(["7", "alga"], name="picks"), np.array(["7", "alga"])):
        assert read_names(source, NAMES, "item", OPTIONS).ids.tolist() == [[3], [0]]
    assert read_names([("drug", 1)], typed[0], "entity", OPTIONS).ids.tolist() == [[3]]


@pytest.mark.parametrize("form", ["dict", "npz", "text"])
def test_negatives_have_the_type_of_the_entity_that_they_replace(file, tmp_path, typed, form):
    arrays = {"head": [0], "relation": [5], "tail": [1], "head_neg": [[1, 9]], "tail_neg": [[0, 1]]}
    arrays |= {"head_type": ["drug"], "tail_type": ["disease"]}
    np.savez(tmp_path / "n.npz", **arrays)
    text = file("head,relation,tail,head_neg,tail_neg\n0,5,1,1 9,0 1\n")
    found = read_negatives({"dict": arrays, "npz": tmp_path / "n.npz", "text": text}[form], *typed, OPTIONS)
    assert [ids.tolist() for ids in found] == [[[2, 0, 1]], [[3, -1]], [[0, 1]]]


def test_negatives_may_be_for_one_end_but_not_for_none():
    triple = {"head": [7], "relation": ["isa"], "tail": [7]}
    _, heads, tails = read_negatives(triple | {"tail_neg": np.array([[8, 7]])}, NAMES, RELATIONS, OPTIONS)
    assert (heads, tails.tolist()) == (None, [[-1, 3]])
    with pytest.raises(InputError, match="no negatives"):
        read_negatives(triple, NAMES, RELATIONS, OPTIONS)


def test_a_shared_id_that_nothing_settles_is_refused_with_its_line(file, typed):
    with pytest.raises(InputError, match=r"line 2: '0' is the name of a disease and of a drug"):
        read_triples(file("0,5,1\n0,other,1\n"), *typed, OPTIONS)
