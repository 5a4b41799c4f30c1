PYTHON ?= python3
BIN := .venv/bin
NATIVE_SOURCES := $(shell find kernels kernelwatch -name '*.cpp' -o -name '*.h')
# asv.conf.json names the same folder, so a commit is compiled only once.
export KERNELS_OBJECT_CACHE ?= $(CURDIR)/.asv/objects

.PHONY: history site test lint
.DEFAULT_GOAL := test

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml setup.py $(NATIVE_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml setup.py $(NATIVE_SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@ .venv/installed

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal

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

# These two use the machine's own Python, and no .venv: a GPU machine may have no network.
.PHONY: gpu-check gpu-wheels
GPU_PYTHON_VERSION ?= 3.12
WHEELS ?= wheels
REPORT ?= build/gpu-check/report.md

gpu-wheels:
	$(PYTHON) -m scripts.gpu_check --wheels "$(WHEELS)" --download-for $(GPU_PYTHON_VERSION)

gpu-check:
	$(PYTHON) -m scripts.gpu_check --wheels "$(WHEELS)" --report "$(REPORT)"
