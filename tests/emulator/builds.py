"""Back ends that only tests use: the CUDA kernels on the emulator, and both kinds under sanitizers.

They are built on first use under build/tests, and again when a source changes.
"""

import fcntl
import functools
import importlib.util
import os
import subprocess
import sysconfig
from pathlib import Path

import pybind11

from kgdgl.ops.backends import Backend

ROOT = Path(__file__).parents[2]
BUILDS = ("emulated", "emulated-sanitized", "baseline-sanitized", "native-sanitized")


@functools.cache
def built(name):
    """The back end of that name in BUILDS. A sanitized one needs ASan preloaded, as `make sanitize` does."""
    library = f"build/tests/{sysconfig.get_config_var('SOABI')}/{name}.so"
    includes = f"-I'{sysconfig.get_path('include')}' -I'{pybind11.get_include()}'"
    command = ["make", "-sf", "tests/emulator/builds.mk", f"-j{len(os.sched_getaffinity(0))}", library]
    variables = [f"OUT={Path(library).parent}", f"PYTHON_INCLUDES={includes}"]
    with Path(__file__).open() as lock:  # of several test processes, one builds
        fcntl.flock(lock, fcntl.LOCK_EX)
        subprocess.run([*command, *variables], cwd=ROOT, env={**os.environ, "LD_PRELOAD": ""}, check=True)
    spec = importlib.util.spec_from_file_location(f"{name}._kernels", ROOT / library)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return Backend.of("cuda" if name.startswith("emulated") else name, module)
