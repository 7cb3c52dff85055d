SUITS := -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 13))'
PYTHON ?= $(shell for each in python3 python3.12 python3.11; \
	do $$each $(SUITS) 2>/dev/null && echo $$each && exit; done; echo python3)
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Unitree's SDK asks for OpenCV, 290 MB, and never imports it.
TRIM := $(BIN)/python -m pip uninstall --quiet --yes opencv-python

.PHONY: demo test test-manual test-browser lint bench results mutants check-wheel

demo: .venv/installed
	$(BIN)/surefoot demo $(if $(POLICY),--policy "$(POLICY)")

include peer.mk
include isaac.mk
include ros.mk
include onboard.mk

# These have targets of their own.
APART := --ignore tests/browser --ignore tests/manual --ignore tests/onboard --ignore tests/ros

# Tests against the wall clock mostly wait, and run apart from those that compute.
test: .venv/installed-dev peer
	$(BIN)/pytest -q -n 2 -m "not realtime" --ignore tests/safety $(APART)
	$(BIN)/pytest -q tests/safety --cov surefoot.safety --cov-branch --cov-fail-under 100
	$(BIN)/pytest -q -n 2 -m realtime $(APART)

test-manual: .venv/installed-dev
	$(BIN)/pytest -q tests/manual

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

# Each writes its tables into docs/results. One that misses a target does not stop the others.
RESULTS := speed stops logs reports policy_tick training_throughput simulator scenes+cost \
	catch+cost twin+walks twin+walks+--world=unitree twin+walks+--world=rough \
	twin+joints twin+recordings safety+sticks safety+stops safety+uncaught-stops safety+faults causes \
	catch+falls catch+quiet catch+switches catch+sturdy policy_trials scenes+sight scenes+loss \
	driving+latency driving+square stillness blocking+obstacles blocking+free \
	tracking tracking+falls slow+commands slow+waypoints \
	estimator odometry verdicts corruptions policy_check paper \
	batch+truth batch+memory ranking refining

results: .venv/installed-dev
	@missed=; for each in $(RESULTS); do \
		$(BIN)/python -m benchmarks.$$(echo $$each | tr + ' ') --write || missed="$$missed $$each"; \
	done; test -z "$$missed" || { echo "Missed a target, or failed:$$missed"; exit 1; }

mutants: .venv/installed-dev
	$(BIN)/mutmut run
	$(BIN)/mutmut results

check-wheel: .venv/installed-dev
	PYTHON=$(PYTHON) .ci/check-wheel

# A wrong or half-made environment would otherwise be kept, and fail again.
$(BIN)/python:
	@$(PYTHON) $(SUITS) || { echo "Surefoot needs Python 3.11 or 3.12: make PYTHON=/path/to/it"; exit 1; }
	$(PYTHON) -m venv .venv || { rm -f $(BIN)/python*; exit 1; }

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing into .venv. The first time, that is 1 GB and a few minutes."
	$(PIP) --editable .
	$(TRIM)
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dev]"
	$(TRIM)
	touch $@ .venv/installed
