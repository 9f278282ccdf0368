"""Files in the shapes that public data sets have."""

import csv
import gzip
import subprocess
import sys

import pytest

from kgdgl import InputError, KnowledgeGraph
from kgdgl.data.vocabulary import Vocabulary
from kgdgl.tables.reading import read_table
from kgdgl.tables.roles import Layout

LOG = Layout(("user", "item"), ("rating", "time"), ("rating", "time"))
CATALOGUE = Layout(("item",), ("title",), wide=True, headed=True)


def rows(path, layout):
    table = read_table(path, layout)
    return list(
        zip(*(column.texts().to_pylist() for column in [*table.values(), *table.others]), strict=True)
    )


@pytest.mark.parametrize("known", ["7", "8"])
@pytest.mark.parametrize("title", ["A Film (1995)", "Film, The (1995)", '"Big" Film: Two (1995)'])
def test_double_colons_part_a_catalogue_without_a_header(file, known, title):
    path = file(f"7::{title}::Comedy|Drama\n8::Other, An (1996)::Crime|War\n")
    assert rows(path, CATALOGUE.choosing((), Vocabulary.of([known]))) == [
        ("7", title, "Comedy|Drama"),
        ("8", "Other, An (1996)", "Crime|War"),
    ]


@pytest.mark.parametrize("separator", "\t, ")
def test_double_colons_within_names_part_nothing(file, facts, separator):
    triples = {("Gene::7", "binds", "Drug::1"), ("Gene::8", "binds", "Drug::1")}
    assert facts(KnowledgeGraph.read(file("\n".join(map(separator.join, triples))))) == triples


def test_a_backslash_may_escape_a_quote(file):
    path = file('"item";"title"\n"1";"The \\"Big\\" Book"\n"2";"12\\""\n"3";"a;b"\n')
    assert rows(path, CATALOGUE) == [("1", 'The "Big" Book'), ("2", '12"'), ("3", "a;b")]


def test_a_backslash_before_a_closing_quote_stays(file):
    assert rows(file('item,title\n1,"C:\\new\\"\n2,"a ""b"""\n'), CATALOGUE) == [
        ("1", "C:\\new\\"),
        ("2", 'a "b"'),
    ]


@pytest.mark.parametrize("separator", " \t,")
def test_rows_of_differing_length_list_the_items_of_a_user(file, separator):
    path = file("0 11 12 13\n1 11 \n2\n3 12 14\n".replace(" ", separator))
    assert list(map(" ".join, rows(path, LOG))) == ["0 11", "0 12", "0 13", "1 11", "3 12", "3 14"]
    assert read_table(path, LOG)["item"].where(4).endswith("line 4")


def test_four_equal_columns_are_a_rating_and_a_time_and_five_get_a_question(file):
    assert list(read_table(file("0 11 12 13\n1 11 14 15\n"), LOG)) == ["user", "item", "rating", "time"]
    path = file("0 11 12 13 14\n1 11 14 15 16\n")
    with pytest.raises(InputError, match="--columns item=rest"):
        read_table(path, LOG)
    assert len(rows(path, LOG.choosing("item=rest"))) == 8


@pytest.mark.parametrize("text", ["u a 5\nu b\nv a 4\n", "u,a,5\nv,b\nw,a,4\n"])
def test_a_log_with_a_short_row_is_not_taken_for_lists(file, text):
    with pytest.raises(InputError, match="line 2: expected 3 columns but found 2"):
        read_table(file(text), LOG)


@pytest.mark.parametrize("name", ["a.jsonl", "a.ndjson", "a.json.gz"])
def test_json_lines_are_a_table_with_exact_ids(file, name):
    text = f'{{"user": {2**64 + 1}, "item": "007", "more": {{"a": 1}}}}\n\n'
    text += '{"item": 8, "user": 2, "rating": 4.5}\n'
    path = file(gzip.compress(text.encode()) if name.endswith("gz") else text, name)
    assert rows(path, LOG) == [(str(2**64 + 1), "007", ""), ("2", "8", "4.5")]
    assert read_table(path, LOG)["item"].where(1).endswith("line 3")


@pytest.mark.parametrize("line", ['{"user": "u", "item"', '["u", "a"]'])
def test_a_line_that_is_no_json_object_is_refused(file, line):
    with pytest.raises(InputError, match="line 2 is not a JSON object"):
        read_table(file('{"user": "u", "item": "a"}\n' + line, "a.jsonl"), LOG)


def test_empty_cells_keep_their_rows(file):
    assert rows(file("n,item,quantity,user\n1,a1,2,7\n2,a2,1,\n"), LOG) == [("7", "a1"), ("", "a2")]


def test_a_day_of_invoices_is_split_as_the_csv_module_splits_it(public_data):
    path = public_data / "online-retail" / "2010-12-01.csv"
    with path.open(newline="") as stream:
        expected = [(row["Description"].strip(), row["StockCode"]) for row in csv.DictReader(stream)]
    assert rows(path, Layout(("item", "title")).choosing("title=Description")) == expected


def test_reading_leaves_the_limit_of_the_csv_module_alone(file):
    code = (
        "import csv, sys, kgdgl; limit = csv.field_size_limit(); kgdgl.KnowledgeGraph.read(sys.argv[1]);"
        "assert csv.field_size_limit() == limit"
    )
    subprocess.run([sys.executable, "-c", code, file("a,r," + "b" * 200_000)], check=True)
