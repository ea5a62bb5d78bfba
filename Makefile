# Every target sets up what it needs in .venv. See docs/development.md.
PYTHON ?= python3
CLANG ?= clang++-19
CLANG_FORMAT ?= clang-format-19
CLANG_TIDY ?= clang-tidy-19

BIN := $(CURDIR)/.venv/bin
CPP_FILES := $(shell find cpp asv_bench/benchmarks -name '*.?pp')
INSTALLED := .venv/installed
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS

.PHONY: demo test lint lint-cpp test-cpp test-threads test-package test-oldest fuzz docs
.PHONY: sdist production bench compare accuracy dimensions coverage margins format

demo: $(INSTALLED)
	$(BIN)/python examples/demo.py

test: $(INSTALLED)
	$(BIN)/pytest -q

lint: $(INSTALLED) .venv/tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

lint-cpp: .venv/tools
	$(CLANG_FORMAT) --dry-run --Werror $(CPP_FILES)
	printf '%s\n' $(filter %.cpp,$(CPP_FILES)) | xargs -P 2 -I {} $(CLANG_TIDY) --quiet {} -- \
		-std=c++17 -fopenmp -Wall -Wextra -Icpp/include \
		$$($(BIN)/python -m pybind11 --includes | sed 's/-I/-isystem /g')

test-cpp: $(INSTALLED) .venv/tools
	$(BIN)/cmake -S cpp -B build/sanitized -DDBL_BUILD_TESTS=ON -DDBL_IO=ON -DCMAKE_CXX_FLAGS="$(SANITIZE)"
	$(BIN)/cmake --build build/sanitized --parallel 2
	build/sanitized/dbl_tests
	CLANG=$(CLANG) $(BIN)/pytest -q cpp/tests/embedding

# Clang, because GCC's OpenMP library hides its synchronisation from ThreadSanitizer.
test-threads: .venv/tools
	$(BIN)/cmake -S cpp -B build/threads -DDBL_BUILD_TESTS=ON -DCMAKE_CXX_COMPILER=$(CLANG) \
		-DCMAKE_CXX_FLAGS="-O1 -fsanitize=thread"
	$(BIN)/cmake --build build/threads --parallel 2
	TSAN_OPTIONS="ignore_noninstrumented_modules=1 halt_on_error=1" build/threads/dbl_tests

# The git repository is a fresh one, so that uncommitted work is tested too.
test-package: .venv/tools
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cd "$$folder" && \
	git init -q repository && git -C repository --work-tree="$(CURDIR)" add -A && \
	git -C repository -c user.name=dbl -c user.email=dbl@localhost commit -qm dbl && \
	git clone -q repository clone && $(BIN)/python -m build --outdir . clone > /dev/null && \
	sed -n '/^```python/,/^```$$/{/^```/!p}' clone/README.md > example.py && \
	for source in dbl-*.whl dbl-*.tar.gz "git+file://$$folder/repository"; do \
		$(BIN)/python -m venv --clear env && env/bin/pip install -q "$$source" pandas && \
		env/bin/python example.py && \
		diff -r clone/cpp/include "$$(env/bin/python -c 'import dbl; print(dbl.get_include())')" || exit; \
	done

# A build from the sdist shares no object file with any other.
sdist: .venv/tools
	rm -rf build/sdist && $(BIN)/python -m build --sdist --outdir build/sdist > /dev/null

# Old libraries use what their own newer dependencies have deprecated.
test-oldest: sdist
	$(BIN)/uv venv --clear --python $(BIN)/python build/oldest
	$(BIN)/uv pip install --python build/oldest --resolution lowest-direct -r pyproject.toml --extra test \
		--group build --only-binary :all:
	$(BIN)/uv pip install --python build/oldest --no-build-isolation --no-deps --no-cache build/sdist/*
	build/oldest/bin/pytest -q -W ignore::DeprecationWarning

# Python is not instrumented, so it needs the sanitizer's library loaded first, and leaks by design.
fuzz: test-cpp sdist
	DBL_MUTATIONS=3000 $(BIN)/pytest -q cpp/tests/embedding -k damage
	CXXFLAGS="$(SANITIZE)" CFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)" \
		$(BIN)/pip install -q --no-deps --no-cache-dir --upgrade --target build/fuzz build/sdist/*
	DBL_MUTATIONS=1000 PYTHONPATH=build/fuzz ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q tests/files/test_damage.py

docs: $(INSTALLED)
	$(BIN)/python docs/build_api.py > docs/api.md
	MPLBACKEND=agg $(BIN)/python examples/figures.py docs/images

production: $(INSTALLED) .venv/tools
	$(BIN)/cmake -S cpp/examples -B build/examples -DDBL_SOURCE=$(CURDIR)/cpp -DCMAKE_BUILD_TYPE=Release
	$(BIN)/cmake --build build/examples --target serve
	$(BIN)/python asv_bench/serving.py build/examples/serve
	$(BIN)/python asv_bench/interrupts.py
	$(BIN)/python asv_bench/beyond_memory.py

bench: $(INSTALLED) .venv/peers
	cd asv_bench && $(BIN)/asv machine --yes && \
	$(BIN)/asv run --python=same --launch-method spawn --show-stderr $(ASV_OPTIONS)

compare: $(INSTALLED) .venv/peers
	$(BIN)/python asv_bench/compare.py

accuracy: $(INSTALLED) .venv/peers
	$(BIN)/python asv_bench/accuracy.py

dimensions: $(INSTALLED)
	$(BIN)/python asv_bench/dimensions.py

coverage: $(INSTALLED)
	$(BIN)/python tests/coverage_study.py

margins: $(INSTALLED)
	$(BIN)/python asv_bench/margin_bounds.py
	$(BIN)/python asv_bench/winnow_puzzle.py

format: .venv/tools
	$(BIN)/ruff format .
	$(CLANG_FORMAT) -i $(CPP_FILES)

.venv/created:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q "pip>=25.1"
	touch $@

$(INSTALLED): .venv/created pyproject.toml setup.py dbl/margins/_kernels.pyx $(filter cpp/include/% cpp/bindings/%,$(CPP_FILES))
	$(BIN)/pip install -q -e ".[test]"
	touch $@

.venv/tools: .venv/created pyproject.toml
	$(BIN)/pip install -q --group lint
	touch $@

.venv/peers: .venv/created pyproject.toml
	$(BIN)/pip install -q -e ".[bench]"
	touch $@
