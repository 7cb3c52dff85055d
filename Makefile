PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test lint bench mutants

demo: .venv/installed
	$(BIN)/surefoot demo $(if $(POLICY),--policy "$(POLICY)")

include peer.mk
-include isaac.mk

# Tests against the wall clock run last, with the cores to themselves.
test: .venv/installed-dev peer
	$(BIN)/pytest -q -n 2 -m "not realtime"
	$(BIN)/pytest -q -m realtime

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev]"
	touch $@ .venv/installed
