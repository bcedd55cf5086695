PYTHON ?= python3
BIN := .venv/bin
PIP ?= $(BIN)/python -m pip

.PHONY: install demo test lint docs lock

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(PIP) install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/interloci demo demo

# The thresholds make glibc reuse the memory of freed arrays instead of mapping it again.
test: install
	OMP_NUM_THREADS=1 MALLOC_MMAP_THRESHOLD_=33554432 MALLOC_TRIM_THRESHOLD_=134217728 \
		$(BIN)/pytest --numprocesses 3 --dist worksteal

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	$(BIN)/python -m warehouse.schema.reference > docs/schema.md

# Needs uv. Pins every indirect dependency, for all platforms and Python versions.
lock:
	uv pip compile pyproject.toml --quiet --extra dev --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt
