PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo dashboard test lint

demo: .venv/installed
	$(BIN)/gdn demo

dashboard: .venv/installed
	$(BIN)/gdn dashboard

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

# mypy gets the source under its installed names, gdn.app and gdn.data included.
lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	rm -rf build/typed && mkdir -p build/typed && cp -R gdn build/typed/ && cp -R app data build/typed/gdn/
	cd build/typed && ../../$(BIN)/mypy --config-file ../../pyproject.toml --cache-dir ../../.mypy_cache gdn

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed
