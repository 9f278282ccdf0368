"""Peers that need an environment of their own. Each is kept inside the running one, in its folder `peers`."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock

from kgdgl.doctor.installation import versions

ROOT = Path(__file__).parents[1]
PEERS = Path(sys.prefix, "peers")


class MissingPeer(Exception):
    """A peer would not install or run. The message says why, and belongs in the table."""


def require_quick_dgl() -> None:
    """Past Python 3.12 DGL calls its library through ctypes, which would flatter us."""
    if versions().get("dgl_bindings") != "Cython":
        raise SystemExit(
            "DGL is a fair peer only with its Cython bindings, on Python 3.12. Use `make bench`."
        )


@dataclass(frozen=True)
class Peer:
    """A virtual environment with `requirements`, and with `bare` ones whose dependencies are left out.

    With `shares_packages` it also sees this environment's packages, so torch is not installed again.
    """

    name: str
    requirements: tuple[str, ...]
    bare: tuple[str, ...] = ()
    shares_packages: bool = True

    @property
    def python(self) -> Path:
        return PEERS / self.name / "bin" / "python"

    def install(self) -> None:
        """Make the environment unless it is there with these requirements."""
        PEERS.mkdir(exist_ok=True)
        stamp = PEERS / self.name / "installed"
        with FileLock(PEERS / f"{self.name}.lock"):
            if stamp.exists() and stamp.read_text() == repr(self):
                return
            self._call(sys.executable, "-m", "venv", "--clear", "--without-pip", stamp.parent)
            if self.shares_packages:
                packages = next(stamp.parent.glob("lib/*/site-packages"))
                (packages / "shared.pth").write_text(f"{Path(torch.__file__).parents[1]}\n")
            pip = (sys.executable, "-m", "pip", "--python", self.python, "install", "--quiet", "--no-compile")
            if self.requirements:
                self._call(*pip, *self.requirements)
            if self.bare:
                self._call(*pip, "--no-deps", *self.bare)
            stamp.write_text(repr(self))

    def run(self, module: str, *arguments: object) -> Any:
        """Run `python -m module arguments` there, on our thread count. Its last line of output is JSON."""
        self.install()
        return json.loads(self._call(self.python, "-m", module, *arguments).splitlines()[-1])

    def _call(self, *command: object) -> str:
        settings = {**os.environ, "OMP_NUM_THREADS": str(torch.get_num_threads()), "PYTHONPATH": str(ROOT)}
        done = subprocess.run(list(map(str, command)), cwd=ROOT, env=settings, capture_output=True, text=True)
        if done.returncode:
            print(done.stderr, file=sys.stderr)
            why = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
            raise MissingPeer(f"{self.name} is missing: {why}")
        return done.stdout
