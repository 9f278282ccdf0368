"""Builds the kernels: one extension module for each back end. Metadata is in pyproject.toml."""

import platform
from pathlib import Path

import pybind11
from setuptools import Extension, setup
from torch.utils.cpp_extension import BuildExtension, CppExtension

CSRC = Path("csrc")
HOST_FLAGS = ["-std=c++17", "-O3", "-g0", "-fvisibility=hidden"]
CPU_FLAGS = ["-fopenmp", "-ffp-contract=fast", "-fno-math-errno", "-fno-trapping-math", "-Wno-psabi"]
AVX2 = ["-mavx2", "-mfma", "-mbmi2"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl", "-mprefer-vector-width=512"]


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


class BuildKernels(BuildExtension):
    """Keeps each module's object files apart, since the modules compile the same sources."""

    def build_extension(self, ext: Extension) -> None:
        shared = self.build_temp
        self.build_temp = str(Path(shared, ext.name))
        try:
            super().build_extension(ext)
        finally:
            self.build_temp = shared


setup(ext_modules=cpu_modules(), cmdclass={"build_ext": BuildKernels})
