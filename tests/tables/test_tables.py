import gzip

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from kgdgl import InputError, Interactions, KnowledgeGraph
from kgdgl.tables.column import Column
from kgdgl.tables.reading import read_table
from kgdgl.tables.roles import Layout

BODY = "".join(f"d{i % 7},treats,g{i % 5}\n" for i in range(30))


@pytest.mark.parametrize(
    "first", ["s,treats,t", "x,r,g1", "head,treats,tail", "lonely,treats,entity", "Q1,P2,Q3"]
)
def test_a_first_fact_is_never_taken_for_a_header(file, facts, first):
    assert tuple(first.split(",")) in facts(KnowledgeGraph.read(file(f"{first}\n{BODY}")))


def test_a_short_header_is_a_fact_when_its_relation_recurs(file):
    assert len(KnowledgeGraph.read(file("s,r,t\na,r,b\n")).triples) == 2
    assert len(KnowledgeGraph.read(file("s,r,t\na,q,b\n")).triples) == 1


@pytest.mark.parametrize(
    "header", ["drug,relation,gene", "from,edge_type,to", "#node1,rel,node2", "x_id,relation,y_id"]
)
def test_a_header_is_never_taken_for_a_fact(file, facts, header):
    assert facts(KnowledgeGraph.read(file(f"{header}\n{BODY}"))) == facts(KnowledgeGraph.read(file(BODY)))


def test_a_doubtful_first_row_is_refused_and_either_cure_works(file):
    path = file(f"drug,effect,gene\n{BODY}")
    with pytest.raises(
        InputError, match=r"line 1.*head=drug,relation=effect,tail=gene.*head=1,relation=2,tail=3"
    ):
        KnowledgeGraph.read(path)
    assert len(KnowledgeGraph.read(path, columns="head=drug,relation=effect,tail=gene").triples) == 30
    assert len(KnowledgeGraph.read(path, columns="head=1,relation=2,tail=3").triples) == 31


def test_words_above_numbers_are_a_header(file):
    assert Interactions.read(file("who,what\n1,2\n3,4\n")).users.names.to_pylist() == ["1", "3"]


def test_a_relation_in_the_last_column_is_noticed(file):
    path = file("".join(f"e{i},e{(i + 1) % 30},r{i % 2}\n" for i in range(30)))
    with pytest.raises(InputError, match="head=1,tail=2,relation=3"):
        KnowledgeGraph.read(path)
    assert len(KnowledgeGraph.read(path, columns={"head": 1, "tail": 2, "relation": 3}).relations) == 2


@pytest.mark.parametrize(
    ("header", "columns", "message"),
    [
        ("head,subject,relation,tail", "", "'head' and 'subject' could each be the head"),
        ("head,relation,tail,x", "tail=gene", "no column is called 'gene'. Its columns are 'head'"),
        ("head,relation,tail,x", "tial=x", "Did you mean 'tail'"),
        ("head,relation,tail,x", "tail", "takes pairs such as"),
        ("head,relation,tail,head_type", "", "types for only one end"),
    ],
)
def test_unsettled_columns_say_what_was_seen(file, header, columns, message):
    with pytest.raises(InputError, match=message):
        KnowledgeGraph.read(file(f"{header}\na,b,c,d\n"), columns=columns)


FRAME = pd.DataFrame({"Tail": ["007", "NA"], "Relation": pd.Categorical(["r", "q"]), "Head": [12.0, 3.0]})


@pytest.mark.parametrize("kind", ["frame", "indexed", "parquet", "xlsx"])
def test_typed_cells_give_the_names_that_text_would(tmp_path, facts, kind):
    source = (
        FRAME.set_index("Head") if kind == "indexed" else FRAME if kind == "frame" else tmp_path / f"a.{kind}"
    )
    if kind == "parquet":
        FRAME.set_axis([5, 2]).to_parquet(source)
    if kind == "xlsx":
        with pd.ExcelWriter(source) as book:
            pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="about")
            FRAME.to_excel(book, startrow=2, sheet_name="facts")
    assert facts(KnowledgeGraph.read(source)) == {("12", "r", "007"), ("3", "q", "NA")}


def test_long_numeric_ids_stay_exact(file):
    ids = [2**53 + 1, 2**53, 2**64 - 1, 10**25 + 1]
    sources = file("".join(f"{user},a\n" for user in ids)), pd.DataFrame({"user": ids, "item": "a"})
    for source in sources:
        assert set(Interactions.read(source).users.names.to_pylist()) == set(map(str, ids))


def test_ids_that_a_float_has_rounded_are_refused(tmp_path):
    frame = pd.DataFrame({"user": [1.0, float(2**53 + 1)], "item": "a"})
    frame.to_excel(tmp_path / "a.xlsx", index=False)
    for source in (frame, tmp_path / "a.xlsx"):
        with pytest.raises(InputError, match=r"row [23], column user: .* rounded"):
            Interactions.read(source)


@pytest.mark.parametrize("missing", [None, np.nan])
def test_a_missing_cell_of_a_frame_is_no_name(missing):
    with pytest.raises(InputError, match="row 2, column item: the cell is empty"):
        Interactions.from_frame(pd.DataFrame({"item": ["a", missing], "user": ["x", "y"]}))


@pytest.mark.parametrize("name", ["a.parquet", "a.xlsx", "a.ttl"])
def test_a_file_that_is_not_what_it_is_called_is_refused(file, name):
    with pytest.raises(InputError, match=name):
        KnowledgeGraph.read(file("a,b,c\n", name))


def test_turtle_and_n_triples_give_the_same_facts(file, facts):
    turtle = '\ufeff@prefix : <x:> .\n:a :r :b ; :s "été"@fr, 5 .\n_:n :r :a .'
    lines = '<x:a> <x:r> <x:b> .\n<x:a> <x:s> "\\u00e9t\\u00e9"@fr .\n<x:a> <x:s> "5" .\n_:n <x:r> <x:a> .\n'
    expected = {("x:a", "x:r", "x:b"), ("x:a", "x:s", "été@fr"), ("x:a", "x:s", "5"), ("_:n", "x:r", "x:a")}
    assert facts(KnowledgeGraph.read(file(turtle, "a.ttl"))) == expected
    assert facts(KnowledgeGraph.read(file(gzip.compress(lines.encode()), "a.nt.gz"))) == expected


def test_anonymous_nodes_get_the_same_names_each_time(file, facts):
    path = file("<x:a> <x:r> [ <x:r> <x:b> ], [] .", "a.ttl")
    assert facts(KnowledgeGraph.read(path)) == facts(KnowledgeGraph.read(path))


def column(*cells):
    return Column("c", pa.chunked_array([cells]), lambda row: f"line {row + 1}")


@pytest.mark.parametrize(
    "cells", [("4,5", "1.200"), ("4.5", "1,200"), ("4,5", "1 200,0"), ("45e-1", "1200"), ("４.５", "1,200.0")]
)
def test_numbers_are_read_in_the_usual_spellings(cells):
    assert column(*cells).numbers().tolist() == [4.5, 1200]


def plays(file, separator, *counts):
    rows = "".join(f"u{row},a,".replace(",", separator) + f"{count}\n" for row, count in enumerate(counts))
    path = file("user,item,plays\n".replace(",", separator) + rows)
    return read_table(path, Layout(("user", "item"), ("weight",)))["weight"].numbers().tolist()


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("before", [1, 2000])
def test_a_point_that_may_part_thousands_gets_a_question(file, separator, before):
    with pytest.raises(InputError, match=f"line {before + 2}, column plays: '1.250' can be read in two ways"):
        plays(file, separator, *[3] * before, "1.250", 12)


@pytest.mark.parametrize(
    ("separator", "other", "meant"),
    [(",", 3, 1.25), (";", "0.500", 1.25), (";", "4.5", 1.25), (";", "4,5", 1250), (";", "1.000.000", 1250)],
)
def test_the_separator_or_another_cell_settles_a_point(file, separator, other, meant):
    assert plays(file, separator, "1.250", 812, other)[0] == meant


def test_a_point_in_a_spreadsheet_is_doubtful_only_in_text(tmp_path):
    def read(count):
        pd.DataFrame({"user": "u", "item": "a", "plays": [3, count]}).to_excel(tmp_path / "a.xlsx")
        return read_table(tmp_path / "a.xlsx", Layout(("user", "item"), ("weight",)))["weight"].numbers()

    assert read(1.255).tolist() == [3, 1.255]
    with pytest.raises(InputError, match=r"row 3.*two ways"):
        read("1.250")


def test_spaces_part_thousands():
    assert column("3", "1 250").numbers().tolist() == [3, 1250]


@pytest.mark.parametrize("cell", ["1,200", "", "n/a", "inf", "about 5"])
def test_what_is_not_plainly_a_number_is_refused(cell):
    with pytest.raises(InputError, match=r"line 2.*is not a number"):
        column("4", cell).numbers()


@pytest.mark.parametrize(
    "cells",
    [
        ("2024-01-02", "2024-01-31T01:00:00+01:00"),
        ("02/01/2024", "31/01/2024"),
        ("1/2/2024", "1/31/2024"),
        ("02.01.2024", "31.01.2024"),
        ("2 Jan 2024", "31 January 2024"),
        ("1704153600", "1706659200"),
    ],
)
def test_times_are_read_in_the_usual_spellings(cells):
    assert column(*cells).times().tolist() == [1704153600, 1706659200]


def test_dates_that_could_be_read_two_ways_are_refused():
    with pytest.raises(InputError, match="day or the month first"):
        column("01/02/2024", "03/01/2024").times()


def test_a_column_of_weights_is_not_taken_for_the_relation(file):
    with pytest.raises(InputError, match="no column is called relation"):
        KnowledgeGraph.read(file("source,target,weight\na,b,1\n"))


def test_row_numbers_without_a_header_are_not_names(file, facts):
    assert facts(KnowledgeGraph.read(file("0,a,r,b\n1,b,r,a\n"))) == {("a", "r", "b"), ("b", "r", "a")}
    assert len(Interactions.read(file("".join(f"{i},u{i % 3},x\n" for i in range(30)))).users) == 3
    assert len(Interactions.read(file("0,a,5\n1,a,4\n")).users) == 2
