PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin
ROUNDS ?= 3

.PHONY: demo test lint bench papers api

demo: .venv/.core
	$(BIN)/omitype demo

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# `make bench BENCHMARKS="sparse tall"` runs only those, and `make papers EXPERIMENTS=survival` likewise.
bench: .venv/.dev
	$(BIN)/python bench/speed.py $(BENCHMARKS) --rounds $(ROUNDS)
ifndef BENCHMARKS
	$(BIN)/python bench/fit_times.py
	$(BIN)/python bench/kmeans.py
	$(BIN)/python bench/report.py
	$(BIN)/python bench/artifacts.py
endif

papers: .venv/.dev
	$(BIN)/python bench/papers.py $(EXPERIMENTS)

api: .venv/.dev
	$(BIN)/python docs/generate_api.py

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/.core
