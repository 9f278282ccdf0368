"""What is installed, and why a back end cannot be used."""

import platform
import sys

import torch

import kgdgl
from kgdgl.dgl_hook import NoDGLError
from kgdgl.ops import backends


def versions() -> dict[str, str]:
    """The version of each package that results depend on, and where DGL is or why it cannot be used."""
    python = platform.python_version()
    return {"kgdgl": kgdgl.__version__, "python": python, "torch": str(torch.__version__), **_dgl()}


def backend_states() -> dict[str, str]:
    """For each compiled back end, "available" or what it lacks."""
    usable = backends.cpu_backends()
    lacking = "this processor lacks the instructions"
    states = {name: "available" if name in usable else lacking for name in ("baseline", "avx2", "avx512")}
    return {**states, "cuda": "; ".join(_cuda_lacks()) or "available"}


def device_name(device: torch.device) -> str:
    if device.type != "cuda":
        return f"{device} ({platform.machine()}, {torch.get_num_threads()} threads)"
    major, minor = torch.cuda.get_device_capability(device)
    return f"{device} ({torch.cuda.get_device_name(device)}, sm_{major}{minor})"


def _dgl() -> dict[str, str]:
    try:
        import dgl
    except NoDGLError as error:
        return {"dgl": f"none. {error}"}
    except Exception as error:  # DGL raises many kinds, and a broken one is what a doctor is for
        return {"dgl": f"it does not load ({error}). Run `kgdgl install-dgl`."}
    bindings = "Cython" if "dgl._ffi._cy3.core" in sys.modules else "ctypes"
    return {"dgl": dgl.__version__, "dgl_folder": dgl.__path__[0], "dgl_bindings": bindings}


def _cuda_lacks() -> list[str]:
    lacks = []
    try:
        backends.load_backend("cuda")
    except ModuleNotFoundError:
        lacks.append("not built: reinstall with nvcc on PATH and without KGDGL_CUDA=0")
    except ImportError as error:
        lacks.append(f"built, but it does not load: {error}")
    if torch.version.cuda is None:
        lacks.append("this torch is a CPU build")
    elif not torch.cuda.is_available():
        lacks.append("torch finds no GPU")
    return lacks
