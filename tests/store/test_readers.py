from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest
import torch

from kgdgl.store import manifest, saved
from kgdgl.store.folder import claim
from kgdgl.store.saved import Contents, Saved, write_model


def write(path, number):
    contents = Contents({"names": pa.table({"number": [number]})}, {"number": torch.tensor([number])})
    with claim(path, reuse=True) as folder:
        write_model(folder, {"number": number}, torch.nn.Linear(2, 2), contents)


def read(path):
    saved = Saved(path)
    number = saved.header["number"]
    assert saved.table("names")["number"].to_pylist() == saved.ids("number", 10**6).tolist() == [number]
    return number


@pytest.mark.parametrize(
    ("module", "name"), [(manifest, "_checked"), (manifest, "_signature"), (saved, "map_tensors")]
)
def test_a_model_replaced_while_it_is_opened_gives_the_new_one(tmp_path, monkeypatch, module, name):
    write(tmp_path, 0)

    def after_a_save(*args):
        monkeypatch.undo()
        write(tmp_path, 1)
        return getattr(module, name)(*args)

    monkeypatch.setattr(module, name, after_a_save)
    assert read(tmp_path) == 1


def test_a_reader_beside_a_writer_gets_one_whole_model(tmp_path):
    write(tmp_path, 0)
    with ThreadPoolExecutor(1) as pool:
        writing, seen = pool.submit(lambda: [write(tmp_path, number) for number in range(1, 60)]), []
        while not writing.done():
            seen.append(read(tmp_path))
    writing.result()
    assert seen == sorted(seen) and len(set(seen)) > 1
