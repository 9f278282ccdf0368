import numpy as np
import pandas as pd
import pytest

from kgdgl import InputError, Interactions
from kgdgl.recommend.data.dataset import RecommendationData, read_test_likes
from kgdgl.recommend.options import InteractionOptions

GRAPH = pd.DataFrame([("a", "by", "x"), ("b", "by", "x"), ("c", "by", "y")])


def read(source, triples=GRAPH, options=None, **files):
    return RecommendationData.read(
        source, triples, options=InteractionOptions(**{"holdout": 0} | (options or {})), **files
    )


def likes(data, rows=None):
    users, items = (data.train if rows is None else rows).T
    return [
        user + item for user, item in zip(data.users.names_of(users), data.items.names_of(items), strict=True)
    ]


@pytest.mark.parametrize(
    ("log", "options"),
    [
        ("user,item,label\nu,a,1\nu,b,0\nv,c,1\n", {}),
        ("u,a,1\nu,b,0\nv,c,1\n", {}),
        ("u,a,1\nu,b,-1\nv,c,1\n", {}),
        ("user,item,liked\nu,a,TRUE\nu,b,false\nv,c,yes\n", {}),
        ("customer_id,Stars,productId\nu,4,a\nu,3.5,b\nv,5,c\n", {"min_rating": 4}),
        ("reviewerID,asin,overall\nu,a,4\nu,b,1\nv,c,5\n", {}),
        ("User-ID;ISBN;Book-Rating\nu;a;8\nu;b;2\nv;c;10\n", {}),
        ("user,item,star_rating,average_rating\nu,a,4,1.5\nu,b,1,4.5\nv,c,5,2\n", {}),
        ("user,item,units\nu,a,1\nu,b,-1\nv,c,2\n", {}),
        ("user,item,returned\nu,a,no\nu,b,\nu,b,yes\nv,c,\n", {}),
        ("u\ta\t4\t99\nu\tb\t1\t98\nv\tc\t5\t97\n", {"min_rating": 4}),
        ("user,item,event\nu,a,view\nu,b,remove_from_cart\nv,c,view\n", {}),
        ("user,item,event,count\nu,a,view,1\nu,b,return,3\nv,c,buy,1\n", {}),
        ("user,item,event\nu,a,buy\nu,b,View\nv,c,buy\n", {"event_weights": "view=0"}),
        ("user,item,label,ok\nu,a,EMI,1\nu,b,EMI,0\nv,c,Sony,1\n", {"columns": "label=ok"}),
    ],
)
def test_rows_that_are_no_likes_are_known_but_do_not_train(file, log, options):
    data = read(file(log), options=options)
    assert (likes(data), likes(data, data.known)) == (["ua", "vc"], ["ua", "ub", "vc"])


def test_a_column_can_be_ignored(file):
    log = file("user,item,label\nu,a,2\n")
    with pytest.raises(InputError, match=r"line 2.*label=none"):
        read(log)
    assert likes(read(log, options={"columns": "label=none"})) == ["ua"]


@pytest.mark.parametrize("options", [{"min_rating": 3}, {"split": "time"}, {"event_weights": "buy=2"}])
def test_an_option_without_its_column_is_refused(file, options):
    with pytest.raises(InputError, match=r"needs a.* column"):
        read(file("user,item,weight\nu,a,30\n"), options=options)


def test_a_purchase_outweighs_any_number_of_views(file):
    data = read(file("user,item,event\n" + "u,a,view\n" * 9 + "u,b,view\nu,b,purchase\n"))
    assert data.weights[1] / data.weights[0] == pytest.approx(np.log(6) / np.log(2))
    assert data.weights.mean() == pytest.approx(1)
    assert data.summary["duplicate_interactions"] == 9


def test_a_random_split_keeps_a_like_of_every_user_and_repeats_none():
    users, items = np.random.default_rng(0).integers(0, [200, 30], (900, 2)).T
    log = pd.DataFrame({"user": users, "item": np.where(items, items.astype(str), "a")})
    data = read(pd.concat([log, log]), options={"holdout": 0.2})
    assert len(data.valid) == len(data.test) == round(0.2 * len(data.known))
    assert len(np.unique(data.train[:, 0])) == len(data.users)
    assert (
        sorted(np.concatenate([data.train, data.valid.rows, data.test.rows]).tolist()) == data.known.tolist()
    )


def test_a_time_split_tests_the_future_and_hides_it_from_the_weights(file):
    rows = ["u,a,view,01", "v,a,view,02", "w,a,view,03", "u,b,view,04", "v,b,view,05", "u,a,purchase,06"]
    for row in rows:
        log = file(f"user,item,event,date\n{row[:-2]}2024-01-{row[-2:]}\n", f"days/{row[-2:]}.csv")
    file("user,item,event,date\n", "days/07.csv")
    file("notes", "days/README.txt")
    data = read(log.parent, options={"split": "time", "holdout": 0.2})
    assert [likes(data, rows) for rows in (data.train, data.valid.rows, data.test.rows)] == [
        ["ua", "va", "wa"],
        ["ub"],
        ["vb"],
    ]
    assert data.weights.tolist() == pytest.approx([1, 1, 1])


def test_a_bad_row_in_a_folder_is_traced_to_its_file(file):
    file("user,item\nu,a\n", "days/1.csv")
    with pytest.raises(InputError, match=r"2\.csv, line 3"):
        Interactions.read(file("user,item\nu,a\nv,\n", "days/2.csv").parent)


def test_only_the_links_join_items_to_entities_with_the_same_ids(file):
    data = read(file("u,1\nu,2\nv,3\n"), file("1,r,2\n3,r,2\n", "kg.txt"), links=file("1,3\n4,1\n", "l.txt"))
    assert data.items.names.to_pylist() == ["1", "2", "3", "4"]
    assert data.item_entities.tolist() == [2, -1, -1, 0]
    assert (data.item_nodes.tolist(), len(data.kg.entities)) == ([2, 3, 4, 0], 3)


def test_a_link_to_an_entity_outside_the_graph_leaves_the_item_unlinked(file, caplog):
    log, links = file("u,i1\nv,i2\n"), file("i1,a\ni2,gone\n", "l.txt")
    data = read(log, links=links)
    assert (data.item_entities.tolist(), likes(data)) == ([0, -1], ["ui1", "vi2"])
    assert data.summary["links_to_missing_entities"] == 1
    assert "not in the graph" in caplog.text
    only = read(log, links=links, options={"linked_only": True})
    assert (len(only.users), len(only.items), likes(only)) == (1, 1, ["ui1"])


def test_an_item_cannot_have_two_entities(file):
    with pytest.raises(InputError, match=r"line 2.*second entity"):
        read(file("u,i1\n"), links=file("i1,a\ni1,b\n", "l.txt"))


def test_no_linked_item_is_an_error(file):
    with pytest.raises(InputError, match=r"No item.*'i1'.*--links"):
        read(file("u,i1\n"))


def test_test_likes_with_new_names_count_but_join_no_vocabulary(file):
    test = file("u,b\nu,b\nu,a\nu,z1\nu,z2\nnew,a\n", "test.txt")
    data = read(file("u,a\nv,b\n"), test=test)
    assert (len(data.users), len(data.items), likes(data, data.test.rows), len(data.test)) == (
        2,
        2,
        ["ub"],
        4,
    )
    assert (data.summary["names_only_in_test"], data.summary["test_also_in_train"]) == (3, 1)
    assert len(read_test_likes(test, data.users, data.items, data.train, InteractionOptions())) == 4


@pytest.mark.parametrize(("key", "titles", "row"), [("item", ["One", None], 1), ("entity", [None, "One"], 0)])
def test_titles_and_features_follow_the_namespace_of_their_key(file, key, titles, row):
    data = read(
        file("u,1\nu,2\n"),
        file("1,r,2\n", "kg.txt"),
        links=file("1,2\n2,1\n", "l.txt"),
        names=pd.DataFrame({f"{key}_id": [1], "title": "One"}),
        features=pd.DataFrame({f"{key}_id": [1], "size": 7}),
    )
    assert data.items.titles.to_pylist() == titles
    assert np.flatnonzero(data.features == 7).tolist() == [row]


@pytest.fixture
def shop(file):
    count = range(40)
    catalogue = pd.DataFrame(
        {
            "SKU": [f"p{i}" for i in count],
            "Product name": [f"Thing {i}" for i in count],
            "Brand": [["Orange", "Smith, Jones", ""][i % 3] for i in count],
            "Colour": [["Orange", "Dark red"][i % 2] for i in count],
            "Tags": [["a|b", "b", "c | a"][i % 3] for i in count],
            "Rooms": [["hall, den", "den", "hall", "den, hall"][i % 4] for i in count],
            "Price": [f"${i * 100:,}.50" for i in count],
            "Added": [f"202{i % 2}-03-{i % 28 + 1:02}" for i in count],
            "Blurb": [f"A very fine thing that comes in size {i % 2}" for i in count],
            "Picture": [f"{i}.png" for i in count],
        }
    )
    items = file(catalogue.to_csv(), "items.csv")
    return read(file("u,p0\nu,unlisted\n"), None, items=items)


def test_a_catalogue_becomes_a_graph_with_values_kept_apart(shop, facts):
    assert {fact[1:] for fact in facts(shop.kg) if fact[0] == "p0"} == {
        ("brand", "Orange"),
        ("colour", "Orange"),
        ("tags", "a"),
        ("tags", "b"),
        ("rooms", "hall"),
        ("rooms", "den"),
        ("price", "0.5 to 300.5"),
        ("added", "2020"),
    }
    sizes = {"added": 2, "brand": 2, "colour": 2, "item": 40, "price": 10, "rooms": 2, "tags": 3}
    sizes["word"] = 30  # the numbers from 10 up; every item has the other words
    assert shop.summary["types"] == sizes


def test_a_catalogue_brings_unused_items_titles_and_an_account_of_its_columns(shop):
    assert (shop.summary["items"], shop.summary["linked_items"]) == (41, 40)
    assert shop.items.titles_of([shop.items.id("p7")]).tolist() == ["Thing 7"]
    notes = shop.summary["catalogue_columns"]
    assert len(notes) == 10
    assert [name for name, note in notes.items() if note.startswith("left out")] == ["picture"]


@pytest.mark.parametrize(
    "dates",
    [
        ["31/12/2019", "01/01/2020", "", "01/06/2020"],
        ["12/31/2019 23:59", "1/1/2020 0:00", "", "6/1/2020 9:30 AM"],
        ['"December 31, 2019"', '"Jan 1, 2020"', "", "June 1 2020"],
        ["43830", "43831", "", "43983.5"],
        ["２０１９", "2020", "", "2020"],
    ],
)
def test_a_catalogues_dates_give_their_years_however_they_are_saved(file, facts, dates):
    rows = "".join(f"p{i},{date},{40000 + i % 2}\n" for i, date in enumerate(dates * 2))
    found = facts(read(file("u,p0\n"), None, items=file(f"item,Release date,price\n{rows}", "i.csv")).kg)
    assert {("p0", "release date", "2019"), ("p1", "release date", "2020"), ("p0", "price", "40000")} <= found


@pytest.mark.parametrize(
    ("log", "files", "message"),
    [
        ("user,item,plays\nu,a,2\nv,b,3\nTotal,2,5\n", {}, "line 4: 'Total' starts a row of totals"),
        ("u,a\n", {"items": "item,price\n-,$\na,1\nb,1\n"}, "line 2: '-' starts a row of units"),
        ("u,a\n", {"items": "item,price\na,1\nb,1\nSum,2\n"}, "line 4: 'Sum' starts a row of totals"),
        ("u,a\n", {"links": "item,entity\n-,\na,a\n"}, "line 2: '-' starts a row of units"),
    ],
)
def test_a_row_of_totals_or_units_is_no_user_and_no_item(file, log, files, message):
    paths = {name: file(text, name) for name, text in files.items()}
    with pytest.raises(InputError, match=message):
        read(file(log), None if "items" in files else GRAPH, **paths)


def test_a_name_that_recurs_is_no_row_of_totals(file):
    assert likes(read(file("sum,a\nsum,b\n"))) == ["suma", "sumb"]
    assert len(read(file("u,Total\n"), links=file("i,a\nTotal,b\n", "l.txt")).items) == 2


def test_an_item_that_the_links_spell_another_way_is_pointed_out(file, caplog):
    read(file("u,1\nu,2\n"), links=file("1,a\n２,b\n", "l.txt"))
    assert "['2', '２']" in caplog.text


def test_features_that_describe_no_item_of_a_catalogue_are_refused(file):
    with pytest.raises(InputError, match="describes no item"):
        read(file("u,a\n"), None, items=file("item,by\na,x\nb,x\n", "i.csv"), features=file("x,1\n", "f.csv"))


def test_one_table_gives_titles_to_items_and_entities_whose_names_differ(file):
    names = file("i1,First\ni2,Second\nx,Maker\n", "names.txt")
    data = read(file("u,i1\nu,i2\n"), links=file("i1,a\n", "l.txt"), names=names)
    assert data.items.titles.to_pylist() == ["First", "Second"]
    assert data.kg.entities.titles.to_pylist() == ["First", None, None, "Maker", None]


def test_titles_of_dropped_items_do_not_go_to_entities_with_the_same_ids(file):
    files = {"links": file("1,3\n", "l.txt"), "names": file("1,One\n2,Two\n3,Three\n", "n.txt")}
    data = read(file("u,1\nu,2\nu,3\n"), file("1,r,2\n3,r,2\n", "kg.txt"), {"linked_only": True}, **files)
    assert data.kg.entities.titles.to_pylist() == [None, None, "One"]


def test_a_catalogue_without_a_header_has_its_titles_and_genres(file):
    films = "".join(f"{n}::Film {n} (1995)::{'Comedy|Drama' if n % 2 else 'War'}\n" for n in range(1, 9))
    data = read(pd.DataFrame({"user": ["u", "u"], "item": [7, 2]}), None, items=file(films))
    assert data.summary["catalogue_columns"] == {
        "1": "the item",
        "2": "the title, 0 words",
        "3": "lists split at '|', 3 values",
    }
    assert data.items.titles_of(data.train[:, 1]).tolist() == ["Film 2 (1995)", "Film 7 (1995)"]
    assert len(data.kg.triples) == 12
