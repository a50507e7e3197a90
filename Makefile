PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/auctionlab run quickstart

test: .venv/installed
	$(BIN)/pytest -n auto

# mypy cannot follow an editable install's folder mapping, so it gets the package as links.
lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed/auctionlab
	ln -s $(abspath $(wildcard api/*.py) reports studies simulator agents mechanisms prediction scenarios common) build/typed/auctionlab/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache -p auctionlab

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[dev]'
	touch $@
