"""The command on an environment of its own, where pip finds only a small stand-in for DGL's wheel."""

import hashlib
import importlib.util
import os
import subprocess
import sys
import venv
from pathlib import Path

import pytest
from wheel.wheelfile import WheelFile

from kgdgl.cli import install_dgl
from kgdgl.dgl_hook import Finder
from kgdgl.doctor.installation import versions

DGL = """
__version__ = "2.1.0"
class graph(tuple):
    def in_degrees(self): ...
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    venv.create(tmp_path / "env", symlinks=True)
    folder = next(tmp_path.glob("env/lib/*/site-packages"))
    for name in ("pip", "wheel", "packaging"):
        (folder / name).symlink_to(Path(importlib.util.find_spec(name).origin).parent)
    monkeypatch.setattr(sys, "executable", str(tmp_path / "env/bin/python"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    return folder


@pytest.fixture
def wheel(tmp_path):
    """Publishes the stand-in, and gives its hash."""
    tag = f"cp312-cp312-linux_{os.uname().machine}"
    path = tmp_path / f"dgl-2.1.0-{tag}.whl"
    with WheelFile(path, "w") as archive:
        archive.writestr("dgl/__init__.py", DGL)
        archive.writestr("dgl-2.1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: dgl\nVersion: 2.1.0\n")
        archive.writestr("dgl-2.1.0.dist-info/WHEEL", f"Wheel-Version: 1.0\nTag: {tag}\n")
    return hashlib.sha256(path.read_bytes()).hexdigest()


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", *arguments], check=True, capture_output=True)


def test_it_replaces_an_old_dgl_leaves_a_working_one_and_pip_undoes_it(kgdgl, site, wheel, monkeypatch):
    old = {"dgl/__init__.py": "", "dgl-0.1.3.dist-info/METADATA": "Name: dgl\nVersion: 0.1.3\n"}
    record = "dgl-0.1.3.dist-info/RECORD"
    for name, text in {**old, record: "".join(f"{name},,\n" for name in [*old, record])}.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).write_text(text)
    monkeypatch.setattr(install_dgl, "HASHES", [wheel])
    first = kgdgl("install-dgl")
    assert first.status == 0, first.err
    assert sorted(path.name for path in site.glob("dgl*")) == ["dgl", "dgl-2.1.0.dist-info"]
    pip("check")

    (site / "dgl/__init__.py").write_text(DGL.replace("2.1.0", "2.4.0+cu124"))
    second = kgdgl("install-dgl")
    assert (second.status, second.err) == (0, "DGL 2.4.0+cu124 works here already.\n")

    pip("uninstall", "--yes", "dgl")
    assert not list(site.glob("dgl*"))


def test_a_wheel_with_another_hash_is_not_installed(kgdgl, site, wheel):
    outcome = kgdgl("install-dgl")
    assert outcome.status == 1 and wheel in outcome.err and "Downloading DGL failed" in outcome.err
    assert not list(site.glob("dgl*"))


def test_doctor_names_this_command_where_there_is_no_dgl(monkeypatch):
    monkeypatch.setattr(sys, "meta_path", [Finder])
    monkeypatch.delitem(sys.modules, "dgl", raising=False)
    assert "kgdgl install-dgl" in versions()["dgl"]
