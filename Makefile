PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-browser lint bench mutants check-wheel

demo: .venv/installed
	$(BIN)/surefoot demo $(if $(POLICY),--policy "$(POLICY)")

include peer.mk
include isaac.mk
include ros.mk

# Tests against the wall clock mostly wait, and run apart from those that compute.
test: .venv/installed-dev peer
	$(BIN)/pytest -q -n 2 -m "not realtime" --ignore tests/safety --ignore tests/browser --ignore tests/ros
	$(BIN)/pytest -q tests/safety --cov surefoot.safety --cov-branch --cov-fail-under 100
	$(BIN)/pytest -q -n 2 -m realtime --ignore tests/browser --ignore tests/ros

# Needs chromium and pdftotext on PATH.
test-browser: .venv/installed-dev
	$(BIN)/pytest -q tests/browser

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks.speed

mutants: .venv/installed-dev
	$(BIN)/mutmut run
	$(BIN)/mutmut results

check-wheel: .venv/installed-dev
	PYTHON=$(PYTHON) .ci/check-wheel

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev]"
	touch $@ .venv/installed
