import os
import re
import signal
from contextlib import contextmanager
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from kgdgl.ops import backends
from tests.emulator.builds import BUILDS, built

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True, scope="session")
def interruptible():
    """A shell starts background jobs with Ctrl-C ignored, and tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def pytest_addoption(parser):
    parser.addoption("--emulate", action="store_true", help="also run the CUDA kernels, on the emulator")
    parser.addoption("--only-on", type=lambda names: names.split(","), help="test only these back ends: a,b")


def takes_device_fixture(test):
    own = [
        name for mark in test.iter_markers("parametrize") for name in re.findall(r"\w+", str(mark.args[0]))
    ]
    return "device" in test.fixturenames and "device" not in own


def pytest_generate_tests(metafunc):
    if takes_device_fixture(metafunc.definition):
        emulated = ["emulated"] if metafunc.config.getoption("emulate") else []
        gpu = ["cuda"] if torch.cuda.is_available() and backends.backend("cuda") == "cuda" else []
        usual = [*backends.cpu_backends(), *emulated, *gpu]
        names = metafunc.config.getoption("only_on") or usual
        if metafunc.definition.get_closest_marker("cuda_only"):
            names = [name for name in names if name.startswith(("cuda", "emulated"))]
        metafunc.parametrize("device", names, indirect=True)


def pytest_collection_modifyitems(config, items):
    if config.getoption("only_on"):
        items[:] = filter(takes_device_fixture, items)


@pytest.fixture
def device(request, monkeypatch):
    """Runs a test once on each back end, and gives the device to put its tensors on."""
    name = request.param
    if name == "cuda":
        monkeypatch.setitem(backends.in_use, "cuda", backends.load_backend("cuda"))
        return torch.device("cuda", 0)
    if name.startswith("emulated") and request.node.get_closest_marker("large"):
        pytest.skip("too large for the emulator")
    monkeypatch.setitem(
        backends.in_use, "cpu", built(name) if name in BUILDS else backends.load_backend(name)
    )
    return torch.device("cpu")


@pytest.fixture(scope="session")
def public_data():
    if "KGDGL_DATA" not in os.environ:
        pytest.skip("KGDGL_DATA does not name a folder of public data sets")
    return Path(os.environ["KGDGL_DATA"])


@pytest.fixture(scope="module")
def brief_gate():
    """Fitting the gate takes most of a tiny link predictor's time. Tests of no accuracy need a few steps."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("kgdgl.links.gating._STEPS", 6)
        yield


@pytest.fixture
def set_threads():
    before = torch.get_num_threads()
    yield torch.set_num_threads
    torch.set_num_threads(before)


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="data.txt"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def facts():
    """A graph's triples, or some rows of ids, as a set of names."""

    def named(kg, rows=None):
        heads, kinds, tails = (kg.triples if rows is None else rows).T
        names = kg.entities.names_of(heads), kg.relations.names_of(kinds), kg.entities.names_of(tails)
        return set(zip(*names, strict=True))

    return named


@pytest.fixture(params=["float64", "default device", "inference", "no gradients", "autocast"])
def host(request):
    """Makes a block under a setting that a program may have chosen before it calls us."""

    @contextmanager
    def default(choose, chosen, usual):
        choose(chosen)
        try:
            yield
        finally:
            choose(usual)

    return {
        "float64": lambda: default(torch.set_default_dtype, torch.float64, torch.float32),
        "default device": lambda: default(torch.set_default_device, "meta", None),
        "inference": torch.inference_mode,
        "no gradients": torch.no_grad,
        "autocast": lambda: torch.autocast("cpu"),
    }[request.param]
