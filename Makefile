PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-slow test-oldest test-newest lint

demo: .venv/installed
	$(BIN)/ridgemc run workflows/relu.toml --store results/relu.zarr
	$(BIN)/ridgemc plot results/relu.zarr -o results/relu.png

test: .venv/developing
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# Real clusters, a browser, PyTorch and the wheel. Tests skip where their tools are missing.
test-slow: .venv/developing
	$(BIN)/pytest -q -m slow -rs

# What depends most on other libraries: runs that resume, locks, kernels, S3 and clusters.
PORTABLE := tests/clusters/test_jobs.py tests/clusters/test_tls.py tests/test_platforms.py \
    tests/networks/test_kernel_cache.py tests/store/test_locks.py tests/store/test_s3.py \
    tests/store/test_resume.py tests/clusters/test_slurm.py tests/clusters/test_workers.py \
    -m 'not slow or portable'

# The lowest versions that pyproject.toml allows. Their own dependencies deprecate what they use.
test-oldest: .venv/developing
	$(BIN)/uv venv -q --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install -q --python .venv/oldest --resolution lowest-direct -e '.[test]'
	.venv/oldest/bin/pytest -q -rs -W ignore::DeprecationWarning $(PORTABLE)

# The newest Python that Numba supports.
test-newest: .venv/developing
	$(BIN)/uv venv -q --clear --no-python-downloads --python python3.15 .venv/newest
	$(BIN)/uv pip install -q --python .venv/newest -e '.[test]'
	.venv/newest/bin/pytest -q -rs $(PORTABLE)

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
