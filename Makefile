# Every target makes the environment that it needs, in .venv.
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 14))' 2>/dev/null \
	&& { echo $$p; break; }; done)
BIN := .venv/bin

.PHONY: demo test test-quick test-oldest lint docs install

demo: .venv/installed
	$(BIN)/signlookup demo

# One thread for each process: idle threads of torch and BLAS spin, and would slow the others.
test: .venv/installed-dev
	OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(TESTS)

test-quick: .venv/installed-dev
	$(BIN)/pytest -m "not slow and not browser" $(TESTS)

# The lower bounds in pyproject.toml, on the oldest Python.
test-oldest: .venv/installed-dev
	$(BIN)/uv venv --clear --seed --python 3.11 build/oldest
	$(BIN)/uv pip install --python build/oldest --resolution lowest-direct -e '.[dev]'
	build/oldest/bin/pytest $(TESTS)

lint: .venv/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports
	$(BIN)/mypy

docs: .venv/installed
	$(BIN)/python -m signlookup_cli.reference docs

install: .venv/installed

$(BIN)/pip:
	$(if $(PYTHON),,$(error signlookup needs Python 3.11 to 3.14; name one with PYTHON=/path/to/python))
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml hatch_build.py | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml hatch_build.py | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	touch $@ .venv/installed
