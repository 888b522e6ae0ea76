PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv/oldest
PLUGINS := $(wildcard plugins/*)

.PHONY: demo test oldest lint docs bench bench-backends bench-cluster bench-saving bench-probabilities scikit-learn-tests first-fits many-seeds bench-machines references bundle

demo: .venv/core
	$(BIN)/kernreg compare breast_cancer --kernel poly --degree 2.5 --coef0 1 --solver smo,osqp,cvxopt

test: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# make oldest [TESTS=paths]: the tests, on the lowest versions that pyproject.toml allows.
oldest: $(OLDEST)/ready
	OMP_NUM_THREADS=1 NUMBA_CACHE_DIR=$(CURDIR)/$(OLDEST)/numba \
		$(OLDEST)/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/mkdocs build --strict 

# make bench [DATA=folder [ARGS=--quick]]: the everyday suite, and with data the large one too.
bench: .venv/dev
	$(BIN)/python tests/benchmarks/everyday.py $(if $(DATA),"$(DATA)")
ifdef DATA
	-$(BIN)/pip install -q scikit-learn-intelex
	$(BIN)/python tests/benchmarks/speed.py "$(DATA)" $(ARGS)
endif

# make bench-backends DATA=folder [ARGS="--released checkout"]. It redraws the manual's picture.
bench-backends: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make bench-backends DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/dense_backends.py "$(DATA)" $(ARGS)
	$(BIN)/python tests/benchmarks/profiles.py

# make bench-probabilities DATA=folder
bench-probabilities: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/probabilities.py "$(DATA)" $(ARGS)

# make bench-machines DATA=folder
bench-machines: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/machines.py "$(DATA)" $(ARGS)

# These libraries pin versions of their own, so they stay out of the tests' environment.
references: .venv/dev
	test -d .venv/references || $(BIN)/pip install -q --target .venv/references cvxpy scikit-survival
	PYTHONPATH=.venv/references $(BIN)/python tests/benchmarks/references.py

# Some fail by design: docs/estimators.md counts them.
scikit-learn-tests: .venv/dev
	-$(BIN)/python tests/benchmarks/scikit_learn_suite.py $(ARGS)

bench-saving: .venv/dev
	$(BIN)/python tests/benchmarks/saving.py

bench-cluster: .venv/dev
	$(BIN)/python tests/benchmarks/cluster.py $(ARGS)

# Fresh processes that start with a search on four threads must all finish.
first-fits: .venv/dev
	$(BIN)/python tests/benchmarks/first_fits.py $(ARGS)

# A program that PyInstaller bundles must find the built-ins and the plugins.
bundle: .venv/dev
	$(BIN)/pip install -q pyinstaller
	$(BIN)/python tests/benchmarks/bundled.py

# 25,000 generated problems, judged in long double. None may be certified and wrong, crash or hang.
many-seeds: .venv/dev
	OMP_NUM_THREADS=1 $(BIN)/python tests/benchmarks/many_seeds.py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/core: pyproject.toml | $(BIN)/python
	$(BIN)/pip install -q -e .
	touch $@

.venv/dev: pyproject.toml $(PLUGINS:=/pyproject.toml) | $(BIN)/python
	$(BIN)/pip install -q -e ".[dev]" $(PLUGINS:%=-e %)
	touch $@ .venv/core

$(OLDEST)/ready: .venv/dev
	$(BIN)/uv venv -q --clear --seed --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile -q pyproject.toml --extra plot --extra dask \
		--python $(OLDEST) --resolution lowest-direct > $(OLDEST)/floors.txt
	$(BIN)/uv pip install -q --python $(OLDEST) -c $(OLDEST)/floors.txt \
		-e ".[test]" $(PLUGINS:%=-e %)
	touch $@
