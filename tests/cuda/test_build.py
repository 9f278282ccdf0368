"""What setup.py decides, given a script in place of nvcc."""

import os
import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import setuptools

ROOT = Path(__file__).parents[2]
ANSWERS = """echo 'compute_80 compute_86 compute_90 LIBRARIES= "-L/far/away/lib"'"""


@pytest.fixture
def setup(monkeypatch, tmp_path):
    """Runs setup.py with an nvcc that has the given body; gives the CUDA modules and the build command."""
    shutil.copytree(ROOT / "csrc", tmp_path / "csrc")
    monkeypatch.chdir(tmp_path)
    for name in ("KGDGL_CUDA", "TORCH_CUDA_ARCH_LIST"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def run(body=ANSWERS, gpus="exit 1"):
        given = {}
        (tmp_path / "bin").mkdir()
        for name, script in {"nvcc": body, "nvidia-smi": gpus}.items():
            (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
            (tmp_path / "bin" / name).chmod(0o755)
        monkeypatch.setattr(setuptools, "setup", given.update)
        runpy.run_path(str(ROOT / "setup.py"))
        modules = [module for module in given["ext_modules"] if module.name.endswith("cuda")]
        return SimpleNamespace(modules=modules, command=given["cmdclass"]["build_ext"])

    return run


def targets(module):
    return [flag.rpartition("=")[2] for flag in module.compiler if "gencode" in flag]


def test_it_builds_for_the_usual_gpus_and_those_present_that_nvcc_knows(setup):
    (module,) = setup(gpus="echo 8.6; echo 12.0").modules
    assert targets(module) == ["sm_80", "sm_86", "sm_90", "compute_90"]
    assert "-L/far/away/lib" in module.extra_link_args


def test_a_given_list_of_architectures_is_built_alone(setup, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "7.5 9.0a;12.0+PTX")
    assert targets(*setup().modules) == ["sm_75", "sm_90a", "sm_120", "compute_120"]


def test_an_architecture_that_is_no_number_is_refused(setup, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "Ampere")
    with pytest.raises(SystemExit, match="not 'Ampere'"):
        setup()


def test_the_variable_turns_cuda_off(setup, monkeypatch):
    monkeypatch.setenv("KGDGL_CUDA", "0")
    assert setup("exit 1").modules == []


def test_without_nvcc_there_is_no_cuda_module(setup, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_: None)
    assert setup().modules == []


def test_a_broken_nvcc_stops_the_install_with_the_cause_and_the_cure(setup):
    with pytest.raises(SystemExit, match=r"unsupported compiler[\s\S]*KGDGL_CUDA=0"):
        setup("echo unsupported compiler >&2; exit 1")


def test_so_does_a_failed_compilation(setup, monkeypatch, capfd):
    monkeypatch.setenv("CXX", "true")
    found = setup(f"""case "$*" in *.cu*) echo ptxas failed; exit 1;; esac; {ANSWERS}""")
    command = found.command(setuptools.Distribution({"ext_modules": found.modules}))
    command.ensure_finalized()
    with pytest.raises(SystemExit, match="KGDGL_CUDA=0"):
        command.build_extension(*found.modules)
    assert "\nptxas failed" in capfd.readouterr().out
