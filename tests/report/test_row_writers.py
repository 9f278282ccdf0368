import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook

from kgdgl import InputError
from kgdgl.report.row_writers import json_text, save_rows, write_rows

NAMES = [
    "=1+1",
    " @SUM(A1)",
    "-5",
    "-5+cmd",
    "[bold]x",
    "\x1b[31mred\x9b",
    "007",
    "NA",
    'a,"b"\nc',
    "映画",
    "\u202eab",
]
ROWS = pd.DataFrame({"item": NAMES, "score": np.float32(-1.5), "rank": range(1, len(NAMES) + 1)})


def written(batches, kind):
    stream = io.StringIO()
    write_rows(batches, kind, stream)
    return stream.getvalue()


@pytest.mark.parametrize("kind", ["table", "csv", "tsv", "json"])
def test_no_text_format_passes_a_control_code(kind):
    assert not set(written([ROWS], kind)) & set("\x1b\x9b\u202e")


@pytest.mark.parametrize(("kind", "delimiter"), [("csv", ","), ("tsv", "\t")])
def test_formulas_become_text_and_numbers_stay_numbers(kind, delimiter):
    rows = list(csv.DictReader(io.StringIO(written([ROWS[:3], ROWS[3:]], kind)), delimiter=delimiter))
    assert [row["item"] for row in rows[:5]] == ["'=1+1", "' @SUM(A1)", "-5", "'-5+cmd", "[bold]x"]
    assert [row["item"] for row in rows[6:10]] == NAMES[6:10]
    assert {row["score"] for row in rows} == {"-1.5"}


@pytest.mark.parametrize("suffix", [".json", ".parquet"])
def test_json_and_parquet_keep_names_exact(tmp_path, suffix):
    path = tmp_path / "new" / f"rows{suffix}"
    save_rows([ROWS[:0], ROWS[:4], ROWS[4:]], path)
    read = pd.DataFrame(json.loads(path.read_bytes())) if suffix == ".json" else pd.read_parquet(path)
    assert read.to_dict("list") == ROWS.to_dict("list")


def test_json_has_null_for_what_is_not_finite():
    rows = pd.DataFrame({"title": [None, "a", "b"], "score": [np.nan, -np.inf, 1.0]})
    assert json.loads(written([rows], "json")) == [
        {"title": None, "score": None},
        {"title": "a", "score": None},
        {"title": "b", "score": 1.0},
    ]
    assert json.loads(json_text({"a": {"b": np.float32("nan")}, "c": np.int64(3)})) == {
        "a": {"b": None},
        "c": 3,
    }


def test_no_rows_are_an_empty_json_list():
    assert json.loads(written([], "json")) == json.loads(written([ROWS[:0]], "json")) == []


def test_a_column_may_be_missing_throughout_the_first_batch(tmp_path):
    save_rows([pd.DataFrame({"title": [None]}), pd.DataFrame({"title": ["a"]})], tmp_path / "rows.parquet")
    assert pd.read_parquet(tmp_path / "rows.parquet")["title"].fillna("?").tolist() == ["?", "a"]


def test_a_table_has_one_aligned_line_for_each_row():
    rows = pd.DataFrame({"item": ["映画", "a\nb", "[bold]x"], "score": [-1.5, 10.0, 0.25]})
    assert written([rows], "table").splitlines() == [
        "item       score",
        "映画     -1.5000",
        "a\\nb     10.0000",
        "[bold]x   0.2500",
    ]


@pytest.mark.parametrize("kind", ["table", "csv", "json"])
def test_a_batch_is_written_before_the_next_is_asked_for(kind):
    stream = io.StringIO()

    def batches():
        yield ROWS
        assert "007" in stream.getvalue()

    write_rows(batches(), kind, stream)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_failure_midway_leaves_the_old_file(tmp_path, suffix):
    def batches():
        yield ROWS
        raise OSError("No space left on device")

    path = tmp_path / f"rows{suffix}"
    path.write_text("old")
    with pytest.raises(OSError, match="No space"):
        save_rows(batches(), path)
    assert path.read_text() == "old"
    assert list(tmp_path.iterdir()) == [path]


def test_a_table_sets_a_title_beside_its_name():
    rows = pd.DataFrame({"item": ["1"], "score": [1.0], "item_title": ["One"]})
    assert written([rows], "table").split()[:3] == ["item", "item_title", "score"]


def test_a_workbook_holds_names_as_text_and_numbers_as_numbers(tmp_path):
    names = [*NAMES, "<r><t>x</t></r>", "_x0041_", "{=A1}", "http://example.org", None]
    rows = pd.DataFrame({"item": names, "score": np.float32(0.1), "known": True, "chance": np.nan})
    save_rows([rows[:4], rows[4:]], path := tmp_path / "rows.xlsx")
    head, *body = CalamineWorkbook.from_path(path).get_sheet_by_index(0, load_merged_cells=False).to_python()
    assert head == list(rows) and body == [[name or "", 0.1, True, ""] for name in names]
    assert {cell.data_type for cell in openpyxl.load_workbook(path).active["A"][:-1]} == {"s"}


def test_what_no_sheet_holds_is_refused_and_the_old_file_stays(tmp_path):
    (path := tmp_path / "rows.xlsx").write_text("old")
    for rows in {"rank": np.zeros(2**20)}, {"item": ["x" * 2**15]}:
        with pytest.raises(InputError, match="parquet"):
            save_rows([pd.DataFrame(rows)], path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
