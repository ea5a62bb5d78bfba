# Every target sets up what it needs in .venv. See docs/development.md.
PYTHON ?= python3
CLANG ?= clang++-19
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19

BIN := $(CURDIR)/.venv/bin
INSTALL := $(BIN)/uv pip install -q --python $(BIN)/python
# Idle threads of BLAS and OpenMP would spin, and slow the other processes of pytest.
SHARING_CORES := OPENBLAS_NUM_THREADS=1 OMP_WAIT_POLICY=passive
IN_PARALLEL := -q -n auto --maxprocesses 8 --dist worksteal
CPP_FILES := $(shell find cpp asv_bench/benchmarks -name '*.?pp')
HEADERS := $(filter cpp/include/%,$(CPP_FILES))

.PHONY: demo test test-slow lint lint-cpp format docs pictures

demo: .venv/dbl
	@$(BIN)/python examples/demo.py

test: .venv/test
	$(SHARING_CORES) $(BIN)/pytest $(IN_PARALLEL) -m "not slow"

test-slow: .venv/test
	$(SHARING_CORES) $(BIN)/pytest $(IN_PARALLEL) -m slow

lint: .venv/test .venv/lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-cpp: .venv/created
	$(CLANG_FORMAT) --dry-run --Werror $(CPP_FILES)
	printf '%s\n' $(filter %.cpp,$(CPP_FILES)) | xargs -P 2 -I {} $(CLANG_TIDY) --quiet {} -- \
		-std=c++17 -fopenmp -Wall -Wextra -Icpp/include \
		$$($(BIN)/python -m pybind11 --includes | sed 's/-I/-isystem /g')

format: .venv/lint
	$(BIN)/ruff format .
	$(CLANG_FORMAT) -i $(CPP_FILES)

docs: .venv/test .venv/docs
	rm -rf docs/api build/site
	$(BIN)/sphinx-build -q --fail-on-warning docs build/site
	@echo "Open build/site/index.html"

pictures: .venv/test
	MPLBACKEND=agg $(BIN)/python examples/figures.py docs/images

include cpp/tests/targets.mk tests/platforms.mk asv_bench/targets.mk

# Runs an installer, and shows its output only if it fails.
quietly = @{ $(1); } > $@.log 2>&1 || { cat $@.log; exit 1; }

.venv/created: pyproject.toml
	@$(PYTHON) -m venv .venv
	$(call quietly,$(BIN)/pip install "pip>=25.1" uv && $(BIN)/pip install --group build)
	@touch $@

.venv/dbl: .venv/created setup.py dbl/margins/_kernels.pyx $(HEADERS) $(filter cpp/bindings/%,$(CPP_FILES))
	@echo "Building dbl, which takes a few minutes."
	$(call quietly,$(BIN)/pip install --no-build-isolation -e .)
	@touch $@

.venv/test .venv/bench: .venv/%: .venv/dbl
	$(INSTALL) -r pyproject.toml --extra $*
	@touch $@

.venv/lint .venv/tools .venv/docs .venv/data: .venv/%: .venv/created
	$(INSTALL) --group $*
	@touch $@
