PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow lint

demo: .venv/installed
	$(BIN)/ridgemc run workflows/relu.toml --store results/relu.zarr
	$(BIN)/ridgemc plot results/relu.zarr -o results/relu.png

test: .venv/developing
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Real clusters, a browser, PyTorch and the wheel. Tests skip where their tools are missing.
test-slow: .venv/developing
	$(BIN)/pytest -q -m slow -rs

lint: .venv/developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/developing: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e '.[dev]'
	touch $@ .venv/installed
