"""Logs and catalogues in the shapes that shops and data sets publish."""

import json

import pandas as pd
import pytest

from kgdgl import InputError, Interactions
from kgdgl.recommend.data.dataset import RecommendationData
from kgdgl.recommend.options import InteractionOptions

INVOICES = """InvoiceNo,StockCode,Description,Quantity,InvoiceDate,UnitPrice,CustomerID,Country
1,a1,RED MUG,6,2010-12-01 08:26:00,2.55,12347.0,UK
1,a2,RED BAG,6,2010-12-01 08:26:00,2.55,12347.0,UK
2,a2,RED BAG,1,2010-12-02 09:00:00,2.55,,UK
2,a3,BLUE BAG,1,2010-12-02 09:00:00,2.55,,UK
C3,a1,RED MUG,-2,2010-12-03 09:00:00,2.55,12347.0,UK
C3,a2,RED BAG,-6,2010-12-03 09:00:00,2.55,12347.0,UK
4,a3,,-1,2010-12-04 09:00:00,0,,UK
5,a2,RED BAG,1,2010-12-05 09:00:00,2.55,12348.0,UK
5,a1,RED MUG,1,2010-12-05 09:00:00,2.55,12348.0,UK
5,a1,RED MUG,1,2010-12-05 09:00:00,2.55,12348.0,UK
6,a1,damaged,-1,2010-12-06 09:00:00,0,,UK
"""


def read(log, **files):
    return RecommendationData.read(log, options=InteractionOptions(holdout=0), **files)


def likes(data):
    users, items = data.train.T
    return set(zip(data.users.names_of(users), data.items.names_of(items), strict=True))


def test_invoices_are_read_as_they_stand(file, facts, caplog):
    with caplog.at_level("INFO", "kgdgl"):
        data = read(file(INVOICES))
    assert likes(data) == {("12347.0", "a1"), ("12348.0", "a1"), ("12348.0", "a2")}
    assert data.items.titles.to_pylist() == ["RED MUG", "RED BAG", "BLUE BAG"]
    assert {("a1", "title", "red"), ("a2", "title", "red"), ("a3", "title", "bag")} <= facts(data.kg)
    assert data.summary["guest_rows"] == 4 and "4 of 11 rows name no user" in caplog.text
    assert data.users.id("12347") == data.users.id(12347) == data.users.ids(["12347"])[0] == 0


def test_a_guests_return_cancels_no_other_guests_purchase(file):
    log = Interactions.read(file(INVOICES))
    items, times = log.guest_likes(log.items, InteractionOptions())
    assert log.items.names_of(items).tolist() == ["a2", "a3"]
    assert times.tolist() == [pd.Timestamp("2010-12-02 09:00").timestamp()] * 2


def test_returns_cancel_a_like_once_nothing_is_kept(file):
    log = Interactions.read(
        file("user,item,qty\nu,a,3\nu,a,-2\nu,b,3\nu,b,-2\nu,b,-1\nu,c,1\nu,c,-1\nu,c,1\n")
    )
    assert log.strengths(InteractionOptions()).nonzero()[0].tolist() == [0, 7]


@pytest.mark.parametrize(
    ("users", "names", "guests"),
    [
        (["7", "NULL", "8"], ["7", "8"], 1),
        (["ann", "NA", ""], ["NA", "ann"], 1),
        (["7", "7.0", "8.0", ""], ["7", "8.0"], 1),
        (["7", "7.0", "7.5", ""], ["7", "7.0", "7.5"], 1),
        ([7.0, None, float("nan")], ["7"], 2),
    ],
)
def test_who_is_a_guest_and_who_is_the_same_customer(users, names, guests):
    log = Interactions.read(pd.DataFrame({"user": users, "item": "a"}))
    assert (log.users.names.to_pylist(), len(log.guests)) == (names, guests)


def test_a_log_of_guests_alone_is_refused(file):
    with pytest.raises(InputError, match="no row names a user"):
        Interactions.read(file("user,item\n,a\n,b\n"))


def test_a_bad_cell_after_guests_is_traced_to_its_line(file):
    with pytest.raises(InputError, match="line 4, column qty"):
        read(file("user,item,qty\n,a,1\nu,a,1\nu,b,many\n"))


def test_the_titles_of_reviews_are_not_those_of_items(file):
    log = file("user,item,title\nu,a,Great\nv,a,Awful\nw,b,Fine\nu,b,Lovely\n")
    assert Interactions.read(log).items.titles is None


def test_a_title_that_is_the_only_name_of_the_item_is_the_item(file):
    assert Interactions.read(file("user,title\nu,Dune\n")).items.names.to_pylist() == ["Dune"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("train.txt", "0 11 12 13\n1 11\n"),
        ("ratings.dat", "0::11::5::7\n0::12::4::8\n0::13::5::9\n1::11::3::10\n"),
        (
            "log.json",
            json.dumps([{"user": 0, "item": n} for n in (11, 12, 13)] + [{"user": 1, "item": 11}], indent=1),
        ),
        (
            "log.jsonl",
            "".join(f'{{"user": {u}, "item": {i}}}\n' for u, i in [(0, 11), (0, 12), (0, 13), (1, 11)]),
        ),
    ],
)
def test_interactions_alone_are_enough_in_any_shape(file, name, text):
    assert likes(read(file(text, name))) == {("0", "11"), ("0", "12"), ("0", "13"), ("1", "11")}


def test_an_item_is_one_whether_or_not_pandas_made_it_a_float(file):
    data = read(file("u,1.0\nu,2.0\n"), items=file("item,by\n1,x\n2,x\n3,y\n", "items.csv"))
    assert (len(data.items), data.summary["linked_items"]) == (3, 3)


def values(facts, column, cells):
    items = pd.DataFrame({"item": [f"i{n}" for n in range(len(cells))], column: cells, "shelf": "a"})
    return {tail for _, _, tail in facts(read([("u", "i0")], items=items).kg)}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["Ann Lee", "Cy Day", "Cy Day", "Ann Lee, Bo Wu"], {"Ann Lee", "Bo Wu", "Cy Day"}),
        (
            ["Cy Day", "Cy Day", "Ann Lee, Bo Wu", "Al Roy, Jr."],
            {"Ann Lee", "Bo Wu", "Cy Day", "Al Roy, Jr."},
        ),
        (["Lee, Ann", "Lee, Ann", "Le Guin, Ursula K.", "Wu, Bo", "Homer"], None),
        (["Acme, Inc.", "Acme, Inc.", "Bolt", "Bolt"], None),
        (["Simon &amp; Schuster", "Simon &amp; Schuster", "Bolt", "Bolt"], None),
        (["Cy Day", "Cy Day; Bo Wu", "Ann Lee, Bo Wu", "Ann Lee, Cy Day"], {"Ann Lee", "Bo Wu", "Cy Day"}),
        (["Homer", "Lee, Ann; Wu, Bo", "Lee, Ann", "Wu, Bo"], {"Homer", "Lee, Ann", "Wu, Bo"}),
    ],
)
def test_a_comma_parts_authors_but_not_the_parts_of_a_name(facts, cells, expected):
    assert values(facts, "author", cells) == (expected or set(cells))


@pytest.mark.parametrize("column", ["ISBN", "isbn13", "Barcode", "ref"])
def test_an_isbn_is_an_id_and_no_number_to_bin(facts, column):
    assert not values(facts, column, [9780000000000 + 37 * n for n in range(30)])


def test_an_isbn_with_spaces_is_no_name(facts):
    assert not values(facts, "isbn", [f"978 0 14 {n:06} 1" for n in range(30)])


@pytest.mark.parametrize("top", ["Spring list,,\n,,\nID", "Details,,Values\nID", "Spring list\n\nRef"])
def test_a_title_above_a_catalogue_is_no_item(file, top):
    data = read([("u", 1)], items=file(f"{top},Title,By\n1,Up,x\n2,Heat,x\n", "items.csv"))
    assert data.items.titles.to_pylist() == ["Up", "Heat"]


def test_words_are_the_same_in_any_case_accent_and_number(facts):
    titles = ["The Café's HEARTS", "cafe <b>heart</b>", "猫の本", "猫", "Of A", "Mug", "Bag", "Hat"]
    items = pd.DataFrame({"item": list("abcdefgh"), "title": titles})
    found = facts(read([("u", "a")], items=items).kg)
    words = {item: {tail for head, _, tail in found if head == item} for item in "abcde"}
    assert words["a"] == words["b"] == {"cafe", "heart"}
    assert (words["c"] & words["d"], words["e"]) == ({"猫"}, set())


def test_a_table_of_films_and_one_of_tags_are_joined_by_item(file, facts):
    films = file("movieId,title,genres\n1,Up,Comedy|Drama\n2,Heat,Drama\n", "movies.csv")
    tags = file("userId,movieId,tag,timestamp\n7,1,sad,10\n8,1,fun,11\n7,2,sad,12\n7,3,fun,13\n", "tags.csv")
    data = read([("u", 1)], items=[films, tags])
    assert {fact[1:] for fact in facts(data.kg) if fact[0] == "1"} == {
        ("genres", "Comedy"),
        ("genres", "Drama"),
        ("tag", "sad"),
        ("tag", "fun"),
    }
    assert data.items.titles.to_pylist() == ["Up", "Heat", None]


def test_a_kgat_folder_is_both_the_interactions_and_the_graph(file, facts):
    file("0 1 2 3\n1 2\n", "set/train.txt")
    file("0 4\n1 1 3\n", "set/test.txt")
    folder = file("1 0 7\n2 0 7\n4 1 8\n", "set/kg_final.txt").parent
    data = RecommendationData.read(folder, folder, options=InteractionOptions(holdout=0))
    assert (len(data.train), len(data.test)) == (4, 3) and ("1", "0", "7") in facts(data.kg)
