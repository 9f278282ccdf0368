"""Builds the kernels: one extension module for each back end. Metadata is in pyproject.toml."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import pybind11
import torch
from setuptools import Extension, setup
from setuptools.command.build_py import build_py
from torch.utils import cpp_extension
from torch.utils.cpp_extension import BuildExtension, CppExtension

CSRC = Path("csrc")
HOST_FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden"]
CPU_FLAGS = ["-fopenmp", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math", "-Wno-psabi"]
AVX2 = ["-mavx2", "-mfma", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]
WITHOUT_CUDA = "The cause is above. To install without the CUDA kernels, set KGDGL_CUDA=0."


def kernel_module(
    backend: str, pattern: str, compile_args: dict[str, list[str]], link_args: list[str]
) -> Extension:
    """kgdgl._kernels_<backend>, from the bindings and the kernel files that match `pattern`."""
    name = f"_kernels_{backend}"
    module = CppExtension(
        f"kgdgl.{name}",
        [str(path) for path in [CSRC / "bindings.cpp", *sorted(CSRC.glob(pattern))]],
        depends=[str(path) for path in CSRC.rglob("*.h")],
        include_dirs=[str(CSRC.resolve()), pybind11.get_include()],
        define_macros=[("KG_MODULE", name)],
        extra_compile_args=compile_args,
        extra_link_args=link_args,
    )
    module.libraries = []  # nothing calls libtorch, so one build serves every torch version
    return module


def cpu_modules() -> list[Extension]:
    """The portable build and, on x86-64, one for each wider instruction set."""
    wider = {"avx2": AVX2, "avx512": AVX512} if platform.machine() == "x86_64" else {}
    return [
        kernel_module(backend, "cpu/*.cpp", {"cxx": [*HOST_FLAGS, *CPU_FLAGS, *flags]}, ["-fopenmp"])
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


def architecture_flags(nvcc: str) -> list[str]:
    """Machine code for sm_80, sm_90 and the GPUs present, if nvcc knows them, and PTX for later ones."""
    if os.environ.get("TORCH_CUDA_ARCH_LIST"):
        return []  # torch turns it into flags
    present = map(torch.cuda.get_device_capability, range(torch.cuda.device_count()))
    known = set(map(int, re.findall(r"compute_(\d+)", ask(nvcc, "--list-gpu-arch"))))
    numbers = sorted({80, 90, *(10 * major + minor for major, minor in present)} & known)
    codes = [(number, "sm") for number in numbers] + [(numbers[-1], "compute")]
    return [f"-gencode=arch=compute_{number},code={code}_{number}" for number, code in codes]


def cuda_modules() -> list[Extension]:
    """The CUDA module, if there is an nvcc. It carries its own runtime, so it loads beside any torch."""
    nvcc = find_nvcc()
    if nvcc is None:
        return []
    cpp_extension.CUDA_HOME = str(Path(nvcc).parents[1])  # a CPU-only torch leaves it unset
    cpp_extension._check_cuda_version = lambda *_: None  # nvcc need not match a torch that we do not link
    flags = ["-std=c++17", "-O3", "-lineinfo", "-Xcompiler=-fvisibility=hidden", *architecture_flags(nvcc)]
    module = kernel_module(
        "cuda", "cuda/*.cu", {"cxx": [*HOST_FLAGS], "nvcc": flags}, ["-Wl,--exclude-libs,ALL"]
    )
    # nvcc may be a wrapper script far from the toolkit, so ask it where its libraries are.
    module.library_dirs = re.findall(r'"-L([^"]+)"', ask(nvcc, "--dryrun", "-E", "-x", "cu", os.devnull))
    module.libraries = ["cudart_static", "rt", "pthread", "dl"]
    return [module]


class BuildKernels(BuildExtension):
    """Keeps each module's object files apart, since the modules compile the same sources."""

    def build_extension(self, ext: Extension) -> None:
        shared = self.build_temp
        self.build_temp = str(Path(shared, ext.name))
        try:
            super().build_extension(ext)
        except Exception as error:
            if ext.name.endswith("cuda"):
                raise SystemExit(f"The CUDA kernels failed to build: {error}\n{WITHOUT_CUDA}") from error
            raise
        finally:
            self.build_temp = shared


class BuildPython(build_py):
    """Puts kgdgl.pth beside the package, so that `import dgl` may come before `import kgdgl`."""

    def run(self) -> None:
        super().run()
        # An editable install ships nothing from the build folder, only what is placed in the wheel.
        folder = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file("kgdgl.pth", folder)


setup(
    ext_modules=cpu_modules() + cuda_modules(), cmdclass={"build_ext": BuildKernels, "build_py": BuildPython}
)
