PYTHON ?= python3
BIN := .venv/bin
OLDEST := .venv/oldest
PLUGINS := $(wildcard plugins/*)
CPP := $(wildcard kernreg/_native/*/*.[ch]pp tests/native/*.cpp)
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# pip only points the environment at this checkout. The core is built into the checkout below, so
# that a change to the C++ rebuilds only what it touches.
EDITABLE := SKBUILD_EDITABLE_MODE=inplace SKBUILD_WHEEL_CMAKE=false
# Such an install also adds an import hook, which would overrule PYTHONPATH. Without it, tests and
# benchmarks can be pointed at another build or another checkout.
unhook = echo "$(CURDIR)" > $$(echo $1/lib/python*/site-packages/_editable_skbc_kernreg_svm.pth)
CMAKE := PATH="$(CURDIR)/$(BIN):$$PATH" cmake --log-level=warning
CORES := $(shell getconf _NPROCESSORS_ONLN)

# $(call configure,NAME,options) and $(call build,NAME,options) work in build/NAME.
configure = $(CMAKE) -S . -B build/$1 -G Ninja -DCMAKE_BUILD_TYPE=Release \
	-DPython_EXECUTABLE=$(CURDIR)/$(BIN)/python $2
build = $(call configure,$1,$2) && $(BIN)/ninja --quiet -j $(CORES) -C build/$1
# $(call variant,NAME,options) makes a copy of the package, with such a core, in build/NAME/site.
variant = $(call build,$1,-DKERNREG_WERROR=ON $2) && rm -rf build/$1/site && mkdir build/$1/site \
	&& cp -R kernreg build/$1/site && rm -f build/$1/site/kernreg/_native/*.so \
	&& $(BIN)/cmake --install build/$1 --prefix build/$1/site \
	&& PYTHONPATH=build/$1/site $(BIN)/python -P -c 'import kernreg; assert "/build/$1/" in kernreg.__file__'

.PHONY: installs instruction-sets no-avx sanitize neon
.PHONY: demo test oldest lint docs bench bench-backends bench-cluster bench-linear bench-saving bench-probabilities bench-held-out bench-scores scikit-learn-tests first-fits many-seeds bundle bench-machines references

demo: .venv/core .venv/native
	$(BIN)/kernreg compare breast_cancer --kernel poly --degree 2.5 --coef0 1 --solver smo,osqp,cvxopt

test: .venv/dev
	$(PYTEST)

# make oldest [TESTS=paths]: the tests, on the lowest versions that pyproject.toml allows.
oldest: $(OLDEST)/ready .venv/native
	OMP_NUM_THREADS=1 $(OLDEST)/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile $(TESTS)

lint: .venv/dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tests/private_names.py
	$(BIN)/clang-format --dry-run --Werror $(CPP)
	$(call build,lint,-DKERNREG_WERROR=ON -DKERNREG_BUILDS=baseline -DCMAKE_EXPORT_COMPILE_COMMANDS=ON)
	echo $(filter kernreg/%.cpp,$(CPP)) | xargs -n 1 -P $(CORES) $(BIN)/clang-tidy --quiet -p build/lint

# A wheel, an sdist and a git URL, each built in full and run outside the checkout.
installs: .venv/dev
	$(BIN)/pytest -q tests/plugins/installs.py

# The tests of the core's arithmetic, which the next three targets run on other builds of it.
NUMERICAL := tests/native tests/gram/test_stored_matrices.py tests/kernels/test_built_ins.py \
	$(addprefix tests/kernel_api/test_,compiled_tiles.py compiled_algebra.py recording.py) \
	$(addprefix tests/svm/test_,oracle.py against_scikit_learn.py) tests/driver/test_batches.py
THREADED := tests/base/test_threads.py tests/base/test_concurrency.py

# `make test` covers the widest set that the processor has. This covers the narrower ones, and
# AVX-512's 64-byte code made of AVX2 instructions.
instruction-sets: .venv/dev
	KERNREG_SIMD=baseline $(PYTEST) $(NUMERICAL)
	KERNREG_SIMD=avx2 $(PYTEST) $(NUMERICAL)
	$(call variant,wide,-DKERNREG_BUILDS=avx512 -DKERNREG_EMULATE_AVX512=ON)
	PYTHONPATH=$(CURDIR)/build/wide/site $(PYTEST) $(NUMERICAL)

# An x86-64 processor without AVX. It needs Debian's qemu-user.
no-avx: .venv/dev
	OMP_NUM_THREADS=1 OPENBLAS_CORETYPE=Nehalem qemu-x86_64 -cpu Nehalem $(BIN)/python tests/native/without_avx.py

# The address, undefined-behaviour and thread sanitizers. Python itself is not instrumented, so
# their libraries are preloaded, and its own memory is not checked for leaks.
sanitized = $(call variant,$1,-DKERNREG_BUILDS=avx2 -DKERNREG_SANITIZE=$2)
preloading = PYTHONPATH=$(CURDIR)/build/$1/site OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 \
	LD_PRELOAD="$$($(CXX) -print-file-name=$2) $$($(CXX) -print-file-name=libstdc++.so)"
sanitize: .venv/dev
	$(call sanitized,address,address)
	$(call preloading,address,libasan.so) ASAN_OPTIONS=detect_leaks=0 \
		$(BIN)/pytest -q --capture=sys $(NUMERICAL) $(THREADED)
	$(call sanitized,thread,thread)
	$(call preloading,thread,libtsan.so) TSAN_OPTIONS=halt_on_error=1:die_after_fork=0 \
		$(BIN)/pytest -q --capture=sys $(THREADED) tests/gram/test_stored_matrices.py

# The core alone, on an ARM processor. It needs Debian's g++-aarch64-linux-gnu and qemu-user.
neon: .venv/tools
	$(call build,neon,-DKERNREG_WERROR=ON -DKERNREG_WITHOUT_PYTHON=ON \
		-DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++)
	qemu-aarch64 -L /usr/aarch64-linux-gnu build/neon/check_core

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

# make bench-linear DATA=folder
bench-linear: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/linear.py "$(DATA)" $(ARGS)

# make bench-probabilities DATA=folder
bench-probabilities: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/probabilities.py "$(DATA)" $(ARGS)

# make bench-held-out DATA=folder
bench-held-out: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/held_out.py "$(DATA)" $(ARGS)

# make bench-machines DATA=folder
bench-machines: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/machines.py "$(DATA)" $(ARGS)

# These libraries pin versions of their own, so they stay out of the tests' environment.
references: .venv/dev
	test -d .venv/references || $(BIN)/pip install -q --target .venv/references cvxpy scikit-survival
	PYTHONPATH=.venv/references $(BIN)/python tests/benchmarks/references.py

# make bench-scores DATA=folder: the command's scores on noise, its intervals, its outlier threshold.
bench-scores: .venv/dev
	@test -d "$(DATA)" || { echo "Name the data folder: make $@ DATA=folder"; exit 2; }
	$(BIN)/python tests/benchmarks/held_out_scores.py "$(DATA)" $(ARGS)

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
	$(EDITABLE) $(BIN)/pip install -q -e .
	$(call unhook,.venv)
	touch $@

.venv/tools: pyproject.toml | $(BIN)/python
	$(BIN)/python -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["build-system"]["requires"], sep="\n")' > $@.txt
	$(BIN)/pip install -q cmake ninja -r $@.txt
	touch $@

.venv/native: CMakeLists.txt $(filter kernreg/%,$(CPP)) .venv/tools
	@echo "Building the compiled core."
	@$(call build,native)
	@$(BIN)/cmake --install build/native --prefix . > /dev/null
	@touch $@

.venv/dev: .venv/packages .venv/native
	touch $@

.venv/packages: pyproject.toml $(PLUGINS:=/pyproject.toml) | $(BIN)/python
	$(EDITABLE) $(BIN)/pip install -q -e ".[dev]" $(PLUGINS:%=-e %)
	$(call unhook,.venv)
	touch $@ .venv/core

$(OLDEST)/ready: .venv/packages
	$(BIN)/uv venv -q --clear --seed --python $(BIN)/python $(OLDEST)
	$(BIN)/uv pip compile -q pyproject.toml --extra plot --extra dask \
		--python $(OLDEST) --resolution lowest-direct > $(OLDEST)/floors.txt
	$(EDITABLE) $(BIN)/uv pip install -q --python $(OLDEST) -c $(OLDEST)/floors.txt \
		-e ".[test]" $(PLUGINS:%=-e %)
	$(call unhook,$(OLDEST))
	touch $@
