PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip --quiet

# pyenv offers only the version that .python-version names, so ask it for the one in PYTHON's name.
WHERE := -c 'import sys; print(sys.executable)' 2>/dev/null
INTERPRETER := $(shell $(PYTHON) $(WHERE) || PYENV_VERSION=$(PYTHON:python%=%) $(PYTHON) $(WHERE))
identity = $(shell '$(1)' -c 'import sys; print(sys.base_prefix, sys.version_info[:2])' 2>/dev/null)

NO_SPILLS := -Werror all-warnings -Xptxas --warn-on-spills,--warn-on-local-memory-usage,--warning-as-error
FEWEST_WARPS := 16
TESTS ?= --emulate

.PHONY: install demo test lint bench sanitize spills gpu-build test-gpu bench-gpu

install: $(VENV)/.built

demo: install
	$(BIN)/kgdgl demo

test: install
	$(BIN)/python -m pytest $(TESTS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs KGDGL_DATA, a quiet machine, and the network once, to install the peers. See docs/benchmarks.md.
# It runs on Python 3.12, where DGL has its quicker bindings, and where GraphBolt and RecBole still install.
bench:
	$(MAKE) install PYTHON=python3.12 VENV=build/venv-3.12
	build/venv-3.12/bin/python -m bench $(if $(ONLY),--only $(ONLY))

# The kernels' tests under ASan and UBSan: the CUDA kernels on the emulator, and the CPU kernels.
sanitize: install
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:quarantine_size_mb=32:malloc_context_size=0 \
	$(BIN)/python -m pytest --capture=sys tests/ops tests/cuda/test_module.py tests/doctor -k 'not opcheck and not compile' \
		--only-on emulated-sanitized,baseline-sanitized,native-sanitized

# Fails if any CUDA kernel spills registers, uses local memory, or leaves a multiprocessor too few warps.
spills: $(if $(shell command -v nvcc),build/spills.txt)
	@$(if $^,awk -v fewest=$(FEWEST_WARPS) -f .ci/occupancy.awk $^,echo 'There is no nvcc on PATH: register use was not checked.')

# As one file, since reading CUDA's headers takes longer than compiling most kernels. Their names must differ.
build/spills.txt: $(wildcard csrc/cuda/*.cu csrc/*/*.h)
	@mkdir -p build && printf '#include "%s"\n' $(patsubst csrc/%,%,$(filter %.cu,$^)) >build/spills.cu
	@nvcc -std=c++17 -O3 --extended-lambda -Icsrc -gencode=arch=compute_80,code=sm_80 -gencode=arch=compute_90,code=sm_90 -fatbin \
		$(NO_SPILLS) --resource-usage build/spills.cu -o /dev/null 2>$@ || { cat $@; rm $@; exit 1; }

# If the machine's own Python has a torch that sees the GPU, build for that in place, which needs no network.
sees_gpu = $(shell $(1) -c 'import sys, torch; sys.exit(not torch.cuda.is_available())' 2>/dev/null && echo $(1))
ifneq ($(filter gpu-build test-gpu bench-gpu,$(MAKECMDGOALS)),)
GPU_PYTHON := $(or $(call sees_gpu,$(BIN)/python),$(call sees_gpu,$(INTERPRETER)),$(BIN)/python)
endif
GPU_TESTS = $(shell $(GPU_PYTHON) -c 'import kgdgl, dgl' 2>/dev/null && echo tests || echo tests/ops tests/cuda tests/doctor)

gpu-build: $(if $(filter $(BIN)/python,$(GPU_PYTHON)),install)
	$(if $^,,$(GPU_PYTHON) setup.py --quiet build_ext --inplace)
	$(GPU_PYTHON) -m kgdgl doctor --device cuda

test-gpu: gpu-build
	$(GPU_PYTHON) -m pytest $(GPU_TESTS) --only-on cuda
	@command -v compute-sanitizer >/dev/null || echo 'There is no compute-sanitizer on PATH: its checks are left out.'
	for tool in $(if $(shell command -v compute-sanitizer),memcheck racecheck synccheck); do \
		PYTORCH_NO_CUDA_MEMORY_CACHING=1 compute-sanitizer --tool $$tool --error-exitcode 1 --kernel-name kns=kgdgl \
			$(GPU_PYTHON) -m kgdgl doctor --device cuda || exit 1; \
	done

bench-gpu: gpu-build
	$(GPU_PYTHON) -m bench.gpu

# An environment that another Python made is replaced, unless it is one of your own that VENV names.
ifneq ($(call identity,$(BIN)/python),$(call identity,$(INTERPRETER)))
.PHONY: $(if $(filter .venv,$(VENV))$(wildcard $(VENV)/.disposable),$(VENV)/pyvenv.cfg)
endif

$(VENV)/pyvenv.cfg:
	$(if $(INTERPRETER),,$(error $(PYTHON) was not found. Name Python 3.12 or later with PYTHON=))
	@'$(INTERPRETER)' -c 'import sys; sys.version_info < (3, 12) and sys.exit("kgdgl needs Python 3.12 or later.")'
	'$(INTERPRETER)' -m venv $(if $(wildcard $@),--clear) $(VENV)
	touch $(VENV)/.disposable

$(VENV)/.built: $(VENV)/pyvenv.cfg pyproject.toml setup.py $(shell find csrc startup -type f -not -name '*.pyc')
	$(PIP) install --editable '.[dev]'
	$(BIN)/kgdgl install-dgl
	touch $@
