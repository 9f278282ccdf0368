import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from kgdgl import InputError, KnowledgeGraph
from kgdgl.tables.text import MAX_LINE

ROWS = [
    ("007", "knows", "NA"),
    ("Zoë", "knows", "007"),
    ("null", "likes", "Café Noir"),
    ("1e5", "likes", "NA"),
]
BODY = "".join(",".join(row) + "\n" for row in ROWS)
CLEAN = "head,relation,tail\n" + BODY
FORMS = {
    "no header": BODY,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons": BODY.replace(",", ";"),
    "pipes": BODY.replace(",", "|"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last line end": BODY.rstrip(),
    "bom": BODY.encode("utf-8-sig"),
    "bom and header": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows-1252": CLEAN.encode("cp1252"),
    "decomposed accents": CLEAN.replace("ë", "e\u0308").replace("é N", "e\u0301\u00a0N"),
    "blank rows": "\n" + BODY.replace("\n", "\n\n", 1) + "   \n,,\n",
    "title": "Our graph\nExported:,today\n\n" + CLEAN,
    "title without header": "Our graph\n\n" + BODY,
    "comment": "# facts\n" + BODY,
    "excel hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": "".join(", ".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS),
    "trailing separator": BODY.replace("\n", ",\n"),
    "other names and order": "Object,SUBJECT,note,Predicate\n"
    + "".join(f"{t},{h},x,{r}\n" for h, r, t in ROWS),
    "pandas index": ",head,relation,tail\n" + "".join(f"{i},{','.join(row)}\n" for i, row in enumerate(ROWS)),
    "unnamed frame": ",0,1,2\n" + "".join(f"{i},{','.join(row)}\n" for i, row in enumerate(ROWS)),
    "recbole": "head_id:token\trelation_id:token\ttail_id:token\n" + BODY.replace(",", "\t"),
    "code fence": f"```csv\n{CLEAN}```\n",
    "double colons": CLEAN.replace(",", "::"),
    "double colons without header": BODY.replace(",", "::"),
    "joined files": CLEAN + CLEAN,
    "joined files with marks": 2 * CLEAN.encode("utf-8-sig"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_save_it_gives_the_same_facts(file, facts, form):
    assert facts(KnowledgeGraph.read(file(FORMS[form]))) == set(ROWS)


@pytest.mark.parametrize("name", ["Ã©Ã©", "℃µ㎡№", "\x1b[1mÿ", "charset=cp1252 é", "é"])
def test_utf_8_is_never_taken_for_windows_1252(file, facts, name):
    assert facts(KnowledgeGraph.read(file(f"{name},r,b\n"))) == {(name, "r", "b")}


def test_a_file_that_is_partly_utf_8_gets_a_warning(file, caplog):
    with caplog.at_level("WARNING", "kgdgl"):
        KnowledgeGraph.read(file(("é,r,b\n" + "a,r,b\n" * 20_000).encode() + b"\xe9,r,b\n"))
    assert "is not all UTF-8" in caplog.text


def test_gzip_is_read_in_place(file, facts):
    assert facts(KnowledgeGraph.read(file(gzip.compress(CLEAN.encode()), "a.CSV.gz"))) == set(ROWS)


def test_spaces_separate_columns_when_nothing_else_does(file, facts):
    assert facts(KnowledgeGraph.read(file("a  r b\nb r   c \n"))) == {("a", "r", "b"), ("b", "r", "c")}


def test_the_encoding_is_found_when_the_first_accent_comes_late(file):
    kg = KnowledgeGraph.read(file(("a,r,b\n" * 40_000 + "é,r,b\n").encode("cp1252")))
    assert kg.entities.names.to_pylist() == ["a", "b", "é"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("shift", ["", "x", "xx"])
def test_the_encoding_is_found_whatever_the_script(file, facts, encoding, shift):
    mark, first, row = (
        "\ufeff" * (encoding != "utf-8"),
        (f"a{shift}", "は", "東"),
        ("東", "は", "😀" * 40 + "京"),
    )
    text = mark + ",".join(first) + "\n" + (",".join(row) + "\n") * 7000
    assert facts(KnowledgeGraph.read(file(text.encode(encoding)))) == {first, row}


@pytest.mark.parametrize(
    "name", ['"Weird Al" Yankovic', '"unclosed', '12" single', "a, b, c", "\x1b[31m<script>"]
)
def test_odd_names_in_a_tab_file_swallow_no_rows(file, facts, name):
    rows = {("x", "q", name), ("x", "q", "y"), ("y", "q", 'z"')}
    assert facts(KnowledgeGraph.read(file("".join("\t".join(row) + "\n" for row in sorted(rows))))) == rows


NAMES = st.text("ab0,;|\"' \né=<", min_size=1, max_size=6).map(str.strip).filter(bool)


@given(st.lists(st.tuples(NAMES, NAMES, NAMES), min_size=1, max_size=5), st.sampled_from(",;\t"))
def test_whatever_a_csv_writer_writes_comes_back(file, facts, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("head", "relation", "tail"), *rows])
    assert facts(KnowledgeGraph.read(file(text.getvalue()))) == set(rows)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a\tr\tb\n\nc\tr\nd\tr\te\n", "line 3: expected 3 columns but found 2"),
        ("a\tr\nc\tr\tb\nd\tr\te\n", "line 1: expected 3 columns but found 2"),
        ("a,r,b\nc,r,d,e\nd,r,e\n", "line 2: expected 3 columns but found 4"),
        ('head,relation,tail\n"a\nb",r,c\n\nd,r,\n', "line 5, column tail: the cell is empty"),
        ('a,r,b\nc,r,"d\ne,r,f\n', "line 2: the quotes do not pair up"),
        ("a,r,b\n1.23457E+18,r,b\n", "line 2, column 1: '1.23457E\\+18' is a long id"),
        ("a,b\nc,d\n", "expected the columns head, relation, tail but found 2"),
        ("head,relation,tail\n", "has no rows"),
        ("", "is empty"),
        (CLEAN.encode("utf-16-be"), "is not text in .* UTF-16 with a byte-order mark"),
        (CLEAN.encode("utf-16-le"), "is not text in .* UTF-16 with a byte-order mark"),
        (b"\x81\x8d\x00\xff", "is not text"),
        (
            "head,relation,tail\n\na,r,b\nhead,relation,tail\n,,\nd,r,\n",
            "line 6, column tail: the cell is empty",
        ),
    ],
    ids=range(13),
)
def test_a_bad_file_is_refused_with_its_line(file, content, message):
    with pytest.raises(InputError, match=f"data.txt.*{message}"):
        KnowledgeGraph.read(file(content))


@pytest.mark.parametrize("before", [0, 1000])
def test_a_line_past_the_limit_is_refused_and_one_below_it_is_read(file, before):
    def read(length):
        return KnowledgeGraph.read(file("a,r,b\n" * before + "a,r," + "x" * length + "\n"))

    assert max(map(len, read(MAX_LINE - 10).entities.names.to_pylist())) == MAX_LINE - 10
    with pytest.raises(InputError, match=f"line {before + 1} is longer than the limit"):
        read(MAX_LINE)


def test_a_missing_file_suggests_its_neighbour(file):
    with pytest.raises(InputError, match=r"does not exist.*'train\.tsv'"):
        KnowledgeGraph.read(file(CLEAN, "train.tsv").with_name("trian.tsv"))


def test_a_truncated_archive_is_refused(file):
    with pytest.raises(InputError, match="cannot be read"):
        KnowledgeGraph.read(file(gzip.compress(CLEAN.encode())[:-12], "a.csv.gz"))


def test_names_that_differ_only_in_case_stay_apart_with_a_warning(file, caplog):
    assert len(KnowledgeGraph.read(file("Paris,in,France\nparis,in,France\n")).entities) == 3
    assert "['Paris', 'paris']" in caplog.text
