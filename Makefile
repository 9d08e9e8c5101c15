PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PIP_INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-versions soak lint bench install constraints

demo: $(VENV)/.product
	$(BIN)/forgewatch serve --demo

install: $(VENV)/.dev

test: install
	$(BIN)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal $(ARGS)

# The lowest libraries that pyproject.toml allows, then each later Python. Needs uv.
PYTHONS ?= 3.12 3.13 3.14
test-versions:
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	check() { \
		uv venv --quiet --clear --python "$$1" "$$scratch/venv"; \
		uv pip install --quiet --python "$$scratch/venv" --constraint "$$2" --editable '.[dev]'; \
		"$$scratch/venv/bin/pytest" -W error::FutureWarning $(ARGS) || failed=1; \
	}; \
	uv pip compile --quiet --python-version 3.11 --resolution lowest-direct \
		--output-file "$$scratch/lowest.txt" pyproject.toml; \
	check 3.11 "$$scratch/lowest.txt"; \
	for python in $(PYTHONS); do check "$$python" constraints.txt; done; \
	exit $${failed:-0}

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
