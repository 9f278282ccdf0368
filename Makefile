PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet
TORCH := torch>=2.6
TORCH_CPU := torch==2.13.0+cpu

.PHONY: install demo test lint

install: $(VENV)/.built

demo: install
	$(BIN)/kgdgl demo

test: install
	$(BIN)/python -m pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Without a GPU, take the CPU build of torch if pip's sources have it: the default one is gigabytes larger.
$(VENV)/.torch:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install --upgrade pip 'setuptools>=77' numpy pybind11 ninja
	nvidia-smi -L >/dev/null 2>&1 || $(PIP) install '$(TORCH_CPU)' 2>/dev/null || echo 'No CPU build of torch is at hand.'
	$(PIP) install '$(TORCH)'
	touch $@

$(VENV)/.built: $(VENV)/.torch pyproject.toml setup.py $(shell find csrc -type f)
	PATH="$(abspath $(BIN)):$$PATH" $(PIP) install --no-build-isolation --editable '.[dev]'
	touch $@
