"""Builds the kernels: one extension module for each back end. Metadata is in pyproject.toml.

The kernels include no torch header and link to no torch library, so building them needs no torch, and one
build serves every version of it. Only bindings.cpp knows Python: all Pythons share the other objects.
"""

import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path
from typing import NamedTuple

import ninja
import pybind11
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

CXX = shlex.split(os.environ.get("CXX", "c++"))
HOST = [*CXX, "-std=c++17", "-O3", "-DNDEBUG", "-fPIC", "-fno-strict-overflow", "-fvisibility=hidden"]
CPU_FLAGS = ["-fopenmp", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math", "-Wno-psabi"]
AVX2 = ["-mavx2", "-mfma", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
PYTHON_INCLUDES = [f"-I{sysconfig.get_path('include')}", f"-I{pybind11.get_include()}"]
OBJECTS = "build/kernels"
WITHOUT_CUDA = "The cause is above. To install without the CUDA kernels, set KGDGL_CUDA=0."


class Kernels(Extension):
    """kgdgl._kernels_<backend>: the bindings, and the files that match `pattern`, compiled by `compiler`."""

    def __init__(self, backend: str, pattern: str, compiler: list[str], link_args: list[str]) -> None:
        sources = sorted(map(str, Path("csrc").glob(pattern)))
        entry = f"-Wl,--defsym=PyInit__kernels_{backend}=PyInit__kernels"
        super().__init__(f"kgdgl._kernels_{backend}", sources, extra_link_args=[*link_args, entry])
        self.backend, self.compiler = backend, compiler


def cpu_modules() -> list[Kernels]:
    """The portable build and, on x86-64, one for each wider instruction set."""
    wider = {"avx2": AVX2, "avx512": AVX512} if platform.machine() == "x86_64" else {}
    return [
        Kernels(backend, "cpu/*.cpp", [*HOST, *CPU_FLAGS, *flags], ["-fopenmp"])
        for backend, flags in {"baseline": [], **wider}.items()
    ]


def find_nvcc() -> str | None:
    """The CUDA compiler: in CUDA_HOME, on PATH, or in its usual place. KGDGL_CUDA=0 hides it."""
    if os.environ.get("KGDGL_CUDA") == "0":
        return None
    home = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH")
    places = [*([f"{home}/bin/nvcc"] if home else []), "nvcc", "/usr/local/cuda/bin/nvcc"]
    return next(filter(None, map(shutil.which, places)), None)


def ask(nvcc: str, *arguments: str) -> str:
    answer = subprocess.run([nvcc, *arguments], capture_output=True, text=True, check=False)
    if answer.returncode:
        raise SystemExit(f"{nvcc} failed: {answer.stderr}\n{WITHOUT_CUDA}")
    return answer.stdout + answer.stderr


def usual_architectures(nvcc: str) -> list[str]:
    """Machine code for sm_80, sm_90 and the GPUs present, if nvcc knows them, and PTX for later ones."""
    present = subprocess.getoutput("nvidia-smi --query-gpu=compute_cap --format=csv,noheader")
    wanted = {80, 90, *(int(name.replace(".", "")) for name in re.findall(r"^\d+\.\d$", present, re.M))}
    known = set(map(int, re.findall(r"compute_(\d+)", ask(nvcc, "--list-gpu-arch"))))
    *earlier, last = (f"{number / 10}" for number in sorted(wanted & known))
    return [*earlier, f"{last}+PTX"]


def architecture_flags(nvcc: str) -> list[str]:
    flags = []
    listed = os.environ.get("TORCH_CUDA_ARCH_LIST", "").replace(";", " ").split()
    for name in listed or usual_architectures(nvcc):
        if not (parts := re.fullmatch(r"(\d+)\.(\d[af]?)(\+PTX)?", name)):
            raise SystemExit(f"TORCH_CUDA_ARCH_LIST takes numbers, as in '8.6;9.0+PTX', not {name!r}.")
        number, codes = parts[1] + parts[2], ["sm", "compute"] if parts[3] else ["sm"]
        flags += [f"-gencode=arch=compute_{number},code={code}_{number}" for code in codes]
    return flags


def cuda_modules() -> list[Kernels]:
    """The CUDA module, if there is an nvcc. It carries its own runtime, so it loads beside any torch."""
    nvcc = find_nvcc()
    if nvcc is None:
        return []
    host = [f"-ccbin={os.environ['CC']}"] if "CC" in os.environ else []
    flags = ["-std=c++17", "-O3", "--extended-lambda", "-lineinfo", "-Xcompiler=-fPIC,-fvisibility=hidden"]
    # nvcc may be a wrapper script far from the toolkit, so ask it where its libraries are.
    folders = re.findall(r'"(-L[^"]+)"', ask(nvcc, "--dryrun", "-E", "-x", "cu", os.devnull))
    link_args = [*folders, "-lcudart_static", "-lrt", "-lpthread", "-ldl", "-Wl,--exclude-libs,ALL"]
    return [Kernels("cuda", "cuda/*.cu", [nvcc, *host, *flags, *architecture_flags(nvcc)], link_args)]


class Step(NamedTuple):
    source: str
    compiler: list[str]
    needs: str | None = None


def steps_of(module: Kernels) -> dict[str, Step]:
    """Each file that a module's build makes. All modules share the bindings."""
    folder, bindings = f"{OBJECTS}/{module.backend}", [*HOST, *PYTHON_INCLUDES]
    steps = {f"{OBJECTS}/bindings.{sys.implementation.cache_tag}.o": Step("csrc/bindings.cpp", bindings)}
    compiler, headers = module.compiler, None
    if module.backend != "cuda":
        headers = f"{folder}/precompiled.h.gch"
        steps[headers] = Step("csrc/cpu/precompiled.h", [*compiler, "-x", "c++-header"])
        compiler = [*compiler, f"-I{folder}", "-Icsrc/cpu", "-include", "precompiled.h"]
    return steps | {f"{folder}/{Path(name).stem}.o": Step(name, compiler, headers) for name in module.sources}


def compile_changed(steps: dict[str, Step]) -> None:
    """Compile, on all cores, each object whose source, headers or command has changed."""
    plan = Path(OBJECTS, "build.ninja")
    plan.parent.mkdir(parents=True, exist_ok=True)
    with plan.open("w") as file:
        writer = ninja.Writer(file)
        writer.variable("builddir", str(plan.parent))
        writer.rule("compile", "$compiler -Icsrc -MMD -MF $out.d -c $in -o $out", depfile="$out.d")
        for target, (source, compiler, needs) in steps.items():
            variables = {"compiler": ninja.escape(shlex.join(compiler))}
            writer.build(target, "compile", source, implicit=needs, variables=variables)
    jobs = os.environ.get("MAX_JOBS") or len(os.sched_getaffinity(0))
    program = shutil.which("ninja", path=ninja.BIN_DIR) or "ninja"
    subprocess.run([program, "--quiet", "-f", plan, f"-j{jobs}"], check=True)


class BuildKernels(build_ext):
    def build_extension(self, ext: Kernels) -> None:
        steps, library = steps_of(ext), Path(self.get_ext_fullpath(ext.name))
        objects = [name for name in steps if name.endswith(".o")]
        library.parent.mkdir(parents=True, exist_ok=True)
        try:
            compile_changed(steps)
            subprocess.run([*CXX, "-shared", *objects, *ext.extra_link_args, "-o", library], check=True)
        except (subprocess.CalledProcessError, FileNotFoundError) as error:
            cure = WITHOUT_CUDA if ext.backend == "cuda" else "The cause is above. They need g++ and OpenMP."
            raise SystemExit(f"The {ext.backend} kernels failed to build. {cure}") from error


class BuildPython(build_py):
    """Puts the start-up files beside the package, so that `import dgl` may come before `import kgdgl`."""

    def run(self) -> None:
        super().run()
        # An editable install ships nothing from the build folder, only what is placed in the wheel.
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        for name in ("_kgdgl_startup.py", "kgdgl.start", "kgdgl.pth"):
            self.copy_file(f"startup/{name}", folder)


setup(
    ext_modules=cpu_modules() + cuda_modules(), cmdclass={"build_ext": BuildKernels, "build_py": BuildPython}
)
