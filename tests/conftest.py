import os
from pathlib import Path

import pytest
import torch
from hypothesis import HealthCheck, settings

from kgdgl.ops import backends

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=[*backends.cpu_backends(), *(["cuda"] if torch.cuda.is_available() else [])])
def device(request, monkeypatch):
    """Runs a test once on each back end, and gives the device to put its tensors on."""
    if request.param == "cuda":
        return torch.device("cuda", 0)
    monkeypatch.setitem(backends.in_use, "cpu", backends.load_backend(request.param))
    return torch.device("cpu")


@pytest.fixture(scope="session")
def public_data():
    if "KGDGL_DATA" not in os.environ:
        pytest.skip("KGDGL_DATA does not name a folder of public data sets")
    return Path(os.environ["KGDGL_DATA"])
