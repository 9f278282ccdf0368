"""kgdgl install-dgl: DGL's published wheel, on a Python that it was not built for.

Its core library does not depend on Python's version, and where its Cython module does not load DGL calls
the library through ctypes. So the wheel for 3.12 needs nothing but other tags for pip to take it.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import kgdgl
from kgdgl.cli.messages import log
from kgdgl.cli.parser import Arguments, Commands

VERSION = "2.1.0"
HASHES = (
    "af9b5974d667d11b9b2dc153981241c248a314c1a54880d4a2af12a00470b78d",  # Linux, x86-64
    "0f8605418e71191f7a4b43a5a6597e655512c7a48171ac042993d77c676f3092",  # Linux, aarch64
)
_TRIAL = "import kgdgl, dgl; dgl.graph(([0], [1])).in_degrees(); print(dgl.__version__)"


def add(commands: Commands) -> None:
    commands.add("install-dgl", "Install DGL into this environment, unless it has one that works.", run)


def run(args: Arguments) -> None:
    before = _try_dgl()
    if before.returncode == 0:
        log.info("DGL %s works here already.", _last_line(before.stdout))
        return
    if "NoDGLError" not in before.stderr:
        log.info("The DGL here fails with %s", _last_line(before.stderr))
    log.info("Installing DGL %s into %s.", VERSION, sys.prefix)
    with tempfile.TemporaryDirectory() as folder:
        wheel = _retagged(_downloaded(Path(folder)))
        _call("Installing DGL", "pip", "install", "--quiet", "--no-deps", "--force-reinstall", wheel)
    if (after := _try_dgl()).returncode:
        raise OSError(f"DGL is installed, but fails with {_last_line(after.stderr)}")
    log.info("DGL %s works. `pip uninstall dgl` removes it.", _last_line(after.stdout))


def _try_dgl() -> subprocess.CompletedProcess[str]:
    """Build a graph in a new process: a broken DGL may crash it, and an import cannot be undone."""
    beside_kgdgl = Path(kgdgl.__file__).parents[1]
    return subprocess.run([sys.executable, "-c", _TRIAL], cwd=beside_kgdgl, capture_output=True, text=True)


def _downloaded(folder: Path) -> Path:
    """The wheel for this processor, from wherever pip is set to look. pip checks its hash."""
    pinned = folder / "requirements.txt"
    pinned.write_text(" ".join([f"dgl==={VERSION}", *(f"--hash=sha256:{digest}" for digest in HASHES)]))
    for_python_312 = ["--python-version=3.12", "--abi=cp312", "--only-binary=:all:"]
    options = ["--quiet", "--no-deps", "--require-hashes", *for_python_312]
    _call("Downloading DGL", "pip", "download", *options, "--requirement", pinned, "--dest", folder)
    return next(folder.glob("*.whl"))


def _retagged(wheel: Path) -> Path:
    _call("Retagging DGL's wheel", "wheel", "tags", "--python-tag=py3", "--abi-tag=none", "--remove", wheel)
    return next(wheel.parent.glob("*.whl"))


def _call(step: str, module: str, *arguments: str | Path) -> None:
    done = subprocess.run([sys.executable, "-P", "-m", module, *arguments], capture_output=True, text=True)
    if done.returncode:
        for line in done.stderr.splitlines():
            log.info("%s", line)
        raise OSError(f"{step} failed. The cause is above.")


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
