PYTHON ?= python3
BIN := .venv/bin

# A folder of the public sets beside the checkout spares the download.
ifneq ($(wildcard ../shared/data),)
export IRIS_CALIB_DATA ?= $(abspath ../shared/data)
endif

.PHONY: demo test test-lowest test-llm test-local test-tools lint docs lab bench

demo: .venv/base
	@$(BIN)/iris-calib demo -o demo

test: .venv/dev
	$(BIN)/pytest -n auto

test-lowest: .venv/dev
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/lowest
	$(BIN)/uv pip install --quiet --python .venv/lowest --resolution lowest-direct --editable ".[judge,dask]"
	$(BIN)/uv pip freeze --quiet --python .venv/lowest --exclude-editable > .venv/lowest/pins.txt
	$(BIN)/uv pip install --quiet --python .venv/lowest --constraint .venv/lowest/pins.txt --editable ".[test]"
	.venv/lowest/bin/pytest -n auto

# Against the real promptfoo and Inspect, which must be on PATH: see docs/importing.md.
test-tools: .venv/dev
	$(BIN)/pytest -m tools

# Against a real model on loopback. Needs llama.cpp's llama-server on PATH: see docs/judge.md.
test-llm: .venv/llm
	$(BIN)/pytest -m llm

# Against the real local models, which it downloads: see docs/local-models.md.
test-local: .venv/local
	$(BIN)/pytest -m local

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

docs: .venv/dev
	$(BIN)/python docs/write_api.py

lab: .venv/base
	$(BIN)/jupyter lab $(firstword $(sort $(wildcard notebooks/*.ipynb)))

# One at a time, since they measure speed. Choose some with: make bench ONLY="tuning speed"
ONLY ?= $(basename $(notdir $(wildcard benchmarks/[a-z]*.py)))
bench: .venv/bench
	@status=0; for name in $(ONLY); do $(BIN)/python -m benchmarks.$$name || status=1; done; exit $$status

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/base: TARGET = .
.venv/dev: TARGET = .[dev]
.venv/bench: TARGET = .[dev,bench,local]
.venv/llm: TARGET = .[dev,test-llm]
.venv/local: TARGET = .[dev,local]
.venv/base .venv/dev .venv/bench .venv/llm .venv/local: pyproject.toml | $(BIN)/python
	@echo "Installing into .venv"
	@$(BIN)/pip install --quiet --editable "$(TARGET)"
	@touch $@
