PYTHON ?= python3
DATA ?= ../shared/data
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet $(PIP_OPTIONS) --constraint constraints.txt

.PHONY: demo desk test lint pytest format benchmark

demo: .venv/core
	$(BIN)/classmark demo

desk: .venv/serve
	$(BIN)/classmark desk demo classmark-demo

test: .venv/test
	$(MAKE) --no-print-directory -j 2 lint pytest

lint: .venv/test
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

pytest: .venv/test
	PYTHONDONTWRITEBYTECODE= OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2

format: .venv/test
	$(BIN)/ruff check --fix --exit-zero .
	$(BIN)/ruff format .

benchmark: .venv/benchmark
	exit_code=0; for script in fast balanced status scope monitoring budget headers studies first_paper \
		zero_shot hierarchy discovery active_learning screening labelling scale readers workbooks privacy gpu \
		schemes paths serving metadata fine_tuning best second_paper third_paper; do \
		$(BIN)/python benchmarks/$$script.py $(DATA) || exit_code=1; done; exit $$exit_code

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) pip
	$(INSTALL) --editable .
	touch $@

.venv/serve: .venv/core
	$(INSTALL) --editable ".[serve]"
	touch $@

.venv/test .venv/benchmark: .venv/%: .venv/core
	$(INSTALL) --editable ".[all]" --group $*
	touch $@
