import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
USE_DGL = "assert dgl.batch([dgl.graph(([0], [1]))] * 2).num_edges() == 2"


@pytest.fixture
def python(tmp_path):
    """Runs a program whose one site folder is tmp_path, with the start-up files in it."""
    shutil.copytree(ROOT / "startup", tmp_path, dirs_exist_ok=True)
    settings = {name: value for name, value in os.environ.items() if name != "DGLBACKEND"}

    def run(program, *flags, start_up=True, packages=False):
        lines = [f"import site, sys; sys.path += {sys.path if packages else []}"]
        lines += [f"site.addsitedir({str(tmp_path)!r})"] * start_up
        command = [sys.executable, "-S", *flags, "-c", "\n".join([*lines, program])]
        env = {**settings, "HOME": str(tmp_path)}
        return subprocess.run(command, cwd=ROOT, env=env, capture_output=True, text=True)

    return run


def test_importing_kgdgl_loads_no_torch_and_lets_dgl_load(python, tmp_path):
    program = f"import kgdgl; assert 'torch' not in sys.modules; import dgl; {USE_DGL}"
    done = python(program, start_up=False, packages=True)
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / ".dgl").exists()


def test_dgl_may_come_first_where_the_start_up_files_are_installed(python, tmp_path):
    done = python(f"import dgl; {USE_DGL}", packages=True)
    assert done.returncode == 0, done.stderr
    assert not (tmp_path / ".dgl").exists()


def test_other_programs_load_nothing_of_the_package_and_nothing_deprecated(python):
    done = python("print([name for name in sys.modules if 'kgdgl' in name])", "-v", "-Werror")
    assert done.stdout == "['_kgdgl_startup']\n"
    assert "are deprecated" not in done.stderr


def test_a_program_that_does_not_import_dgl_keeps_its_environment(python):
    asks = "import kgdgl, importlib.util; assert importlib.util.find_spec('dgl')"
    done = python(f"import os; before = dict(os.environ); {asks}; print(os.environ == before)", packages=True)
    assert done.stdout == "True\n", done.stderr


@pytest.mark.parametrize("first", ["pass", "import kgdgl"])
def test_a_missing_dgl_names_the_command_and_may_be_asked_about(python, first):
    assert "not installed. Run `kgdgl install-dgl`" in python(f"{first}; import dgl").stderr
    assert (
        python(f"{first}; import importlib.util; print(importlib.util.find_spec('dgl'))").stdout == "None\n"
    )
    assert (
        python(f"{first}\ntry: import dgl\nexcept ModuleNotFoundError as e: print(e.name)").stdout == "dgl\n"
    )


def test_so_does_the_dgl_that_pip_picks_on_a_new_python(python, file):
    file("raise AssertionError", "dgl/__init__.py")
    file("Name: dgl\nVersion: 0.1.3\n", "dgl-0.1.3.dist-info/METADATA")
    assert "0.1.3 is installed, which is far too old. Run `kgdgl install-dgl`" in python("import dgl").stderr
