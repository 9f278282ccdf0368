import os
import subprocess
import sys

import pytest

from kgdgl.cli import generate
from kgdgl.cli.main import COMMANDS
from kgdgl.cli.messages import log

RUN = """
import atexit, sys
from kgdgl.cli.main import main
atexit.register(lambda: print(*sys.modules, file=sys.stderr))
sys.exit(main())
"""


def imported_by(line):
    done = subprocess.run(
        [sys.executable, "-c", RUN, *line.split()], capture_output=True, text=True, check=True
    )
    assert done.stdout
    return set(done.stderr.split())


def test_help_imports_nothing_heavy():
    assert not imported_by("train compgcn --help") & {"torch", "numpy", "pandas", "pyarrow"}


def test_inspect_does_not_import_torch(data):
    assert "torch" not in imported_by(f"inspect --triples {data}/edges.tsv")


def test_a_query_imports_no_training_library(links):
    heavy = {"dgl", "sklearn", "scipy", "matplotlib", "jinja2", "torch._dynamo"}
    assert not imported_by(f"predict {links} --head 1 --head-type drug --relation treats") & heavy


@pytest.mark.parametrize("command", [*COMMANDS, "train compgcn", "train kgnn-ls", "train graph-classifier"])
def test_every_command_has_help(kgdgl, capsys, command):
    with pytest.raises(SystemExit, match=r"^0$"):
        kgdgl(f"{command} --help")
    assert capsys.readouterr().out.startswith(f"usage: kgdgl {command}")


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("trian", "'train'"),
        ("train compgcn --triples t --out o --epoch 3", "Did you mean '--epochs'"),
        ("train compgcn --triples t", "--out"),
        ("train compgcn --triples '' --out o", "empty"),
        ("predict m --head -x --relation r", "--head=VALUE"),
        ("predict m --head a", "--relation"),
        ("predict m --head a --tail b --relation r", "one of"),
        ("predict m --head a --relation r --tail-type t", "--type"),
        ("predict m --head a --relation r --output answers.xls", ".xlsx"),
        ("explain m --user a", "--item"),
        ("recommend m", "--all"),
        ("inspect --triples missing.tsv", "missing.tsv"),
    ],
)
def test_a_usage_mistake_gets_one_message_with_the_cure(kgdgl, line, cure):
    assert cure in kgdgl(line).refusal()


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "Interrupted.\n"),
        (PermissionError(13, "Permission denied", "x"), 2, "error: x: Permission denied.\n"),
        (OSError(28, "No space left on device", "x"), 1, "error: x: No space left on device.\n"),
    ],
)
def test_a_failure_sets_the_exit_status(kgdgl, monkeypatch, error, status, message):
    def fail(args):
        raise error

    monkeypatch.setattr(generate, "run", fail)
    outcome = kgdgl("generate films --out x")
    assert (outcome.status, outcome.out, outcome.err) == (status, "", message)


def test_messages_show_escapes_and_markup_as_text(kgdgl, monkeypatch):
    monkeypatch.setattr(generate, "run", lambda args: log.warning("%s", "[bold]\x1b[2J"))
    assert kgdgl("generate films --out x").err == "warning: [bold]\\u001b[2J\n"


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "kgdgl", "fetch"], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (0, b"")


def test_only_the_first_of_several_processes_prints(kgdgl, data, monkeypatch):
    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    outcomes = [kgdgl(f"inspect --triples {data}/{file}") for file in ("edges.tsv", "missing.tsv")]
    assert [(each.status, each.out, each.err) for each in outcomes] == [(0, "", ""), (2, "", "")]


def test_generated_files_replace_nothing(kgdgl, tmp_path):
    (tmp_path / "clicks.csv").write_text("mine")
    assert "not an empty folder" in kgdgl("generate films --out .").refusal()
    assert (tmp_path / "clicks.csv").read_text() == "mine"


def test_the_process_that_runs_out_of_gpu_memory_says_so(kgdgl, monkeypatch):
    import torch

    def fail(args):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")

    for name, value in {"WORLD_SIZE": "2", "RANK": "1", "LOCAL_RANK": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(generate, "run", fail)
    assert "smaller --batch-size" in kgdgl("generate films --out x").refusal()
