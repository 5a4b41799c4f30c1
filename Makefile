PYTHON ?= python3
BIN := .venv/bin
NATIVE_SOURCES := $(shell find kernels kernelwatch -name '*.cpp' -o -name '*.h')
# asv.conf.json names the same folder, so a commit is compiled only once.
export KERNELS_OBJECT_CACHE ?= $(CURDIR)/.asv/objects

# The tests start thousands of Pythons, and only the modules that they use are worth compiling, once.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: history site test test-sanitizers test-rest lint
.DEFAULT_GOAL := test

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py object_cache.py $(NATIVE_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# On Linux the public index has only PyTorch's CUDA build, gigabytes that no test uses, so `dev` leaves it out.
# Set TORCH_INDEX to an index of its CPU builds, or TORCH=torch to take the CUDA build after all.
TORCH ?= torch==2.13.0+cpu
.venv/installed-dev: pyproject.toml setup.py object_cache.py $(NATIVE_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable '.[dev]'
	@$(BIN)/python -m pip show --quiet torch 2>/dev/null \
	|| $(BIN)/python -m pip install --quiet --no-compile $(addprefix --index-url=,$(TORCH_INDEX)) '$(TORCH)' \
	|| echo "$(TORCH) was not installed, so the tests that use PyTorch will be skipped. See docs/gpu.md." >&2
	touch $@ .venv/installed

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The sanitizers' one test builds everything again, so it runs beside the rest from the start.
SANITIZERS := tests/runtime/test_sanitizers.py
test: .venv/installed-dev
	@$(MAKE) --no-print-directory --jobs 2 test-sanitizers test-rest

test-sanitizers: .venv/installed-dev
	$(BIN)/pytest --quiet $(SANITIZERS)

test-rest: lint
	$(BIN)/pytest --numprocesses 4 --dist loadfile --no-loadscope-reorder --ignore $(SANITIZERS)

site: .venv/installed
	$(BIN)/asv publish
	@echo "Open $(CURDIR)/html/index.html"

# `asv run` measures HEAD and pairs it with HEAD~1. Status 1 from the comparison is a regression, which is
# news; any other failure ends in an error too, but only after what was measured has been published.
history: export KERNELWATCH_PAIR_BUDGET ?= 60
history: .venv/installed
	@. $(BIN)/activate; status=0; \
	cases=$$(grep . benchmarks/light_grid.txt | paste -s -d '|' -); \
	asv run --bench "$$cases" || status=$$?; \
	if [ $$status = 1 ]; then exit 1; fi; \
	kernelwatch compare HEAD~1 HEAD --bench "$$cases" || [ $$? = 1 ] || status=2; \
	asv publish && echo "Open $(CURDIR)/html/index.html" && exit $$status

# These use the machine's own Python, and no .venv: a GPU machine may have no network.
.PHONY: gpu-check gpu-rehearsal gpu-wheels
GPU_PYTHON_VERSION ?= 3.12
WHEELS ?= wheels
REPORT ?= build/gpu-check/report.md

gpu-wheels:
	$(PYTHON) -m scripts.gpu_check --wheels "$(WHEELS)" --download-for $(GPU_PYTHON_VERSION)

gpu-rehearsal:
	$(PYTHON) -m scripts.gpu_check --wheels "$(WHEELS)" --report "$(REPORT)" --rehearse

gpu-check:
	$(PYTHON) -m scripts.gpu_check --wheels "$(WHEELS)" --report "$(REPORT)" $(addprefix --only ,$(ONLY)) $(if $(STORE),--store)
