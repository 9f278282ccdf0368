"""What setup.py decides, given a script in place of nvcc."""

import runpy
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import setuptools
import torch
from torch.utils import cpp_extension

ANSWERS = """echo 'compute_80 compute_86 compute_90 LIBRARIES= "-L/far/away/lib"'"""


@pytest.fixture
def setup(monkeypatch, tmp_path):
    """Runs setup.py with an nvcc that has the given body; gives the CUDA modules and the build command."""
    monkeypatch.chdir(Path(__file__).parents[2])
    for name in ("KGDGL_CUDA", "TORCH_CUDA_ARCH_LIST"):
        monkeypatch.delenv(name, raising=False)
    for name in ("CUDA_HOME", "_check_cuda_version"):  # setup.py changes them
        monkeypatch.setattr(cpp_extension, name, getattr(cpp_extension, name))
    monkeypatch.setenv("CUDA_HOME", str(tmp_path))
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)

    def run(body=ANSWERS):
        nvcc, given = tmp_path / "bin/nvcc", {}
        nvcc.parent.mkdir()
        nvcc.write_text(f"#!/bin/sh\n{body}\n")
        nvcc.chmod(0o755)
        monkeypatch.setattr(setuptools, "setup", given.update)
        runpy.run_path("setup.py")
        modules = [module for module in given["ext_modules"] if module.name.endswith("cuda")]
        return SimpleNamespace(modules=modules, command=given["cmdclass"]["build_ext"])

    return run


def targets(module):
    return [flag.rpartition("=")[2] for flag in module.extra_compile_args["nvcc"] if "gencode" in flag]


def test_it_builds_for_the_usual_gpus_and_those_present_that_nvcc_knows(setup, monkeypatch):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    monkeypatch.setattr(torch.cuda, "get_device_capability", [(8, 6), (12, 0)].__getitem__)
    (module,) = setup().modules
    assert targets(module) == ["sm_80", "sm_86", "sm_90", "compute_90"]
    assert module.library_dirs == ["/far/away/lib"]


def test_a_given_list_of_architectures_is_left_to_torch(setup, monkeypatch):
    monkeypatch.setenv("TORCH_CUDA_ARCH_LIST", "7.5")
    assert targets(*setup().modules) == []


def test_the_variable_turns_cuda_off(setup, monkeypatch):
    monkeypatch.setenv("KGDGL_CUDA", "0")
    assert setup("exit 1").modules == []


def test_without_nvcc_there_is_no_cuda_module(setup, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda *_: None)
    assert setup().modules == []


def test_a_broken_nvcc_stops_the_install_with_the_cause_and_the_cure(setup):
    with pytest.raises(SystemExit, match=r"unsupported compiler[\s\S]*KGDGL_CUDA=0"):
        setup("echo unsupported compiler >&2; exit 1")


def test_so_does_a_failed_compilation(setup, monkeypatch):
    def fail(self, module):
        raise RuntimeError("ptxas failed")

    found = setup()
    monkeypatch.setattr(cpp_extension.BuildExtension, "build_extension", fail)
    command = found.command(setuptools.Distribution())
    command.build_temp = "build"
    with pytest.raises(SystemExit, match=r"ptxas failed[\s\S]*KGDGL_CUDA=0"):
        command.build_extension(*found.modules)
