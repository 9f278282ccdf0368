import pytest

from kgdgl.data.lookups import read_names
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.recommend.data.lookups import read_exclusions, read_history, read_pairs
from kgdgl.recommend.options import InteractionOptions

OPTIONS = InteractionOptions()
NAMES = Vocabulary.of(["alga", "entity", "Smith, John", "7"])


def test_pairs_come_from_files_and_lists(file):
    for source in (file("item,user\nalga,7\nnew,7\n"), [(7, "alga"), (7, "new")]):
        assert read_pairs(source, NAMES, NAMES, OPTIONS).ids.tolist() == [[3, 0], [3, -1]]


def test_a_history_has_new_users_and_what_they_did_not_like(file, caplog):
    history = file("user,item,rating\nzoe,alga,5\nzoe,7,1\nzoe,new,5\nal,new,5\n")
    users, liked, met = read_history(history, NAMES, InteractionOptions(min_rating=3))
    assert (users.names.to_pylist(), liked.pairs().tolist(), met.tolist()) == (
        ["al", "zoe"],
        [[1, 0]],
        [[1, 0], [1, 3]],
    )
    assert "2 rows of the history name an item" in caplog.text


@pytest.mark.parametrize(
    ("source", "everyone", "pairs"),
    [
        ("7\nSmith, John\nnew\n", [3, 2, -1], []),
        ("7,Seven\nalga,Alga\n", [3, 0], []),
        ("item_id,rank\n7,7\n", [3], []),
        ([7, "alga"], [3, 0], []),
        ("7,alga\nann,7\n", [], [[1, 0], [0, 3]]),
        ("ann\t7\t5\t99\n", [], [[0, 3]]),
        ("item,user\n7,ann\n", [], [[0, 3]]),
        ("who,what\nann,7\n7,7\n", [], [[0, 3], [1, 3]]),
        ([("ann", 7)], [], [[0, 3]]),
    ],
)
def test_exclusions_are_items_or_pairs(file, source, everyone, pairs):
    source = file(source) if isinstance(source, str) else source
    found = read_exclusions(source, Vocabulary.of(["ann", "7"]), NAMES, OPTIONS)
    assert [ids.tolist() for ids in found] == [everyone, pairs]


def test_positions_of_training_columns_apply_to_files_of_that_shape_only(file):
    options = InteractionOptions(columns="item=1,user=2")
    users, items = Vocabulary.of(["1", "2"]), Vocabulary.of(["2", "1", "3"])
    assert read_names(file("2\n1\n"), users, "user", options).ids.tolist() == [[1], [0]]
    assert read_pairs(file("3,2\n"), users, items, options).ids.tolist() == [[1, 2]]
    assert read_pairs([(2, 3)], users, items, options).ids.tolist() == [[1, 2]]
    banned, pairs = read_exclusions(file("3,2\n"), users, items, options)
    assert (banned.tolist(), pairs.tolist()) == ([], [[1, 2]])
    assert read_exclusions(file("3\n"), users, items, options)[0].tolist() == [2]
