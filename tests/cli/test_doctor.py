import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from kgdgl.doctor.installation import versions
from kgdgl.ops import backends


def test_it_names_the_back_ends_and_checks_the_kernels(kgdgl):
    report = kgdgl("doctor --device cpu --format json").json()
    assert (report["torch"], report["backend"]) == (torch.__version__, backends.backend("cpu"))
    assert report["found"]["baseline"] == "available"
    assert torch.cuda.is_available() or report["found"]["cuda"] != "available"
    assert {check["result"] for check in report["checks"]} <= {"ok", "reference"}
    assert "compose_rows" in kgdgl("doctor --device cpu").out


def test_it_shows_which_dgl_is_in_use():
    import dgl

    found = versions()
    assert (found["dgl"], found["dgl_folder"]) == (dgl.__version__, str(Path(dgl.__file__).parent))
    assert found["dgl_bindings"] == ("ctypes" if sys.version_info >= (3, 13) else "Cython")


def test_a_mismatch_ends_with_status_1(kgdgl, monkeypatch, capsys):
    sound = backends.load_backend("baseline")
    idle = replace(sound.kernels["row_adagrad"], function=lambda *_: None)
    monkeypatch.setitem(
        backends.in_use, "cpu", replace(sound, kernels={**sound.kernels, "row_adagrad": idle})
    )
    with pytest.raises(SystemExit) as stop:
        kgdgl("doctor --device cpu --format json")
    out, err = capsys.readouterr()
    assert stop.value.code == 1 and "1 of" in err
    assert [check["case"] for check in json.loads(out)["checks"] if check["result"] != "ok"] == [
        "row updates"
    ]


def test_a_missing_gpu_is_refused(kgdgl):
    assert "cuda:99" in kgdgl("doctor --device cuda:99").refusal()
