PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo test lint docs benchmark-tools

demo: $(VENV)/.installed
	$(BIN)/kcgraph demo

test: $(VENV)/.installed-dev
	$(BIN)/python -m pytest --numprocesses 2

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.installed
	$(BIN)/python docs/make_commands.py

benchmark-tools: $(VENV)/.installed-dev
	$(PIP) --group benchmarks

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(PIP) --editable .
	touch $@

# Dependency groups need pip 25.1.
$(VENV)/.installed-dev: $(VENV)/.installed
	$(PIP) "pip>=25.1"
	$(PIP) --group dev --editable ".[all]"
	touch $@
