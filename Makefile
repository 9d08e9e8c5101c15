PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test soak lint bench install constraints

demo: $(VENV)/.product
	$(BIN)/forgewatch serve --demo

install: $(VENV)/.dev

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

soak: install
	$(BIN)/python -m tests.durability $(ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/django-admin makemigrations --check --dry-run --settings tests.settings

bench: install
	$(BIN)/python -m benchmarks $(ARGS)

# Needs uv, which only maintainers who change a dependency have to install.
constraints:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --extra mlflow --no-header \
		--no-annotate --output-file constraints.txt pyproject.toml

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP_INSTALL) --editable '.[dev]'
	@touch $@ $(VENV)/.product
