import json
import os

import pyarrow as pa
import pytest
import safetensors.torch
import torch

import kgdgl
from kgdgl import InputError
from kgdgl.store import tensors
from kgdgl.store.folder import claim, is_ours
from kgdgl.store.manifest import FORMAT
from kgdgl.store.saved import Contents, Saved, write_model
from tests.training.toy import Toy, flat, reopened, snapshot


@pytest.fixture
def out(tmp_path):
    Toy(epochs=1).fit(out=tmp_path / "model")
    return tmp_path / "model"


def edit(out, change):
    header = json.loads((out / "model.json").read_text())
    change(header)
    (out / "model.json").write_text(json.dumps(header))


def test_the_safetensors_library_reads_what_we_write(tmp_path, monkeypatch):
    monkeypatch.setattr(tensors, "_CHUNK_BYTES", 16)
    table = torch.randn(7, 3)
    written = {
        "flags": table > 0,
        "table": table,
        "turned": table.T,
        "one": torch.tensor(3),
        "none": table[:0],
    }
    tensors.write_tensors(tmp_path / "file", written)
    torch.testing.assert_close(safetensors.torch.load_file(tmp_path / "file"), written, rtol=0, atol=0)


def test_weights_are_mapped_and_changing_them_leaves_the_file_alone(out):
    before, model = snapshot(out), reopened(out)
    with open("/proc/self/maps") as maps:  # noqa: PTH123
        spans = [[int(end, 16) for end in line.split()[0].split("-")] for line in maps if str(out) in line]
    assert any(start <= model.module.table.weight.data_ptr() < end for start, end in spans)
    model.module.table.weight.data.zero_()
    assert snapshot(out) == before


def test_a_loaded_model_can_be_saved_over_its_own_folder(out):
    model = reopened(out)
    model.save(out, overwrite=True)
    assert torch.equal(flat(model), flat(reopened(out)))


def test_overwriting_removes_our_old_files_and_no_others(out):
    old = set(snapshot(out))
    for name in ("notes.txt", "model-mine.parquet", "report.html"):
        (out / name).write_text("mine")
    Toy(seed=1).fit(out=out, overwrite=True)
    now = snapshot(out)
    assert old & set(now) == {"model.json", "report.html"}
    assert [name for name in sorted(now) if now[name] == b"mine"] == [
        "model-mine.parquet",
        "notes.txt",
        "report.html",
    ]
    assert is_ours(out / "model.json") and not is_ours(out / "notes.txt")


@pytest.mark.parametrize("name", ["thesis.tex", "model.json"])
def test_a_folder_that_is_not_ours_is_never_overwritten(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(InputError, match="did not write"):
        Toy().fit(out=tmp_path, overwrite=True)
    with pytest.raises(InputError, match="is a file"):
        Toy().fit(out=tmp_path / name, overwrite=True)
    assert snapshot(tmp_path) == {name: b"{}"}


def test_files_follow_the_umask(out):
    umask = os.umask(0)
    os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in out.iterdir()} == {0o666 & ~umask}


@pytest.mark.parametrize("pattern", ["model.json", "model-weights*"])
@pytest.mark.parametrize("harm", [lambda data: data[:-9], lambda data: data[:-2] + b"!!", lambda data: b""])
def test_a_damaged_file_is_named(out, pattern, harm):
    (path,) = out.glob(pattern)
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(InputError, match=f"{path.name} is damaged"):
        reopened(out)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(format=FORMAT + 1), "newer kgdgl"),
        (lambda header: header.update(options=3), "damaged"),
        (lambda header: header.pop("metrics"), "damaged"),
        (lambda header: header["files"].pop("weights"), "damaged"),
        (lambda header: header["files"].update(weights=header["files"]["tensors"]), "missing"),
        (
            lambda header: header["files"]["weights"].update(file="../elsewhere"),
            "not the name of a model's file",
        ),
    ],
)
def test_an_edited_header_gets_a_clear_message(out, change, message):
    edit(out, change)
    with pytest.raises(InputError, match=message):
        reopened(out)


def test_only_our_own_kinds_of_model_load(out):
    edit(out, lambda header: header.update(model="os.system"))
    with pytest.raises(InputError, match="not a kind of model"):
        kgdgl.load(out)
    with pytest.raises(InputError, match="no saved model"):
        kgdgl.load(out.parent)


def test_ids_and_shapes_are_checked(tmp_path):
    contents = Contents({"names": pa.table({"name": ["a"]})}, {"pairs": torch.tensor([[0, 4], [2, -1]])})
    with claim(tmp_path, reuse=False) as folder:
        write_model(folder, {}, torch.nn.Linear(2, 2), contents)
    saved = Saved(tmp_path)
    assert (
        saved.table("names").equals(contents.tables["names"]) and len(saved.ids("pairs", (3, 5), low=-1)) == 2
    )
    for misread in (
        lambda: saved.ids("pairs", (3, 5)),
        lambda: saved.ids("pairs", (3, 4), low=-1),
        lambda: saved.ids("pairs", 9),
        lambda: saved.tensor("pairs", 2, 2),
        lambda: saved.attach(torch.nn.Linear(3, 2)),
    ):
        with pytest.raises(InputError, match="damaged"):
            misread()


def test_names_that_are_not_text_are_damage(tmp_path):
    names = pa.table({"name": pa.array([b"\xff"]).view(pa.string())})
    with claim(tmp_path, reuse=False) as folder:
        write_model(folder, {}, torch.nn.Linear(2, 2), Contents({"names": names}))
    with pytest.raises(InputError, match="damaged: the table names"):
        Saved(tmp_path).table("names")
