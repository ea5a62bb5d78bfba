# The tests of the C++ core, for the Makefile in the root.
CMAKE := $(BIN)/cmake --log-level=WARNING
BUILD := $(BIN)/cmake --build
SANITIZE := -O1 -fsanitize=address,undefined -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
WARNINGS := -Wall -Wextra -Werror
EXAMPLES := $(HEADERS) $(wildcard cpp/examples/*) .venv/tools

.PHONY: test-cpp test-threads fuzz

test-cpp: .venv/test build/gcc/serve build/clang/serve
	$(CMAKE) -S cpp -B build/sanitized -G Ninja -DDBL_BUILD_TESTS=ON -DDBL_IO=ON \
		-DCMAKE_CXX_COMPILER=$(CLANG) -DCMAKE_CXX_FLAGS="$(SANITIZE)"
	$(BUILD) build/sanitized --parallel 2 -- --quiet
	build/sanitized/dbl_tests
	CLANG=$(CLANG) $(SHARING_CORES) $(BIN)/pytest $(IN_PARALLEL) cpp/tests/embedding

# Clang, because GCC's OpenMP library hides its synchronisation from ThreadSanitizer.
test-threads: .venv/tools
	$(CMAKE) -S cpp -B build/threads -G Ninja -DDBL_BUILD_TESTS=ON -DCMAKE_CXX_COMPILER=$(CLANG) \
		-DCMAKE_CXX_FLAGS="-O1 -fsanitize=thread"
	$(BUILD) build/threads --parallel 2 -- --quiet
	TSAN_OPTIONS="ignore_noninstrumented_modules=1 halt_on_error=1" build/threads/dbl_tests

# Python is not instrumented, so it needs the sanitizer's library loaded first, and leaks by design.
fuzz: test-cpp sdist
	DBL_MUTATIONS=3000 $(BIN)/pytest $(IN_PARALLEL) cpp/tests/embedding -k damage
	CXXFLAGS="$(SANITIZE)" CFLAGS="$(SANITIZE)" LDFLAGS="$(SANITIZE)" \
		$(BIN)/pip install -q --no-deps --no-cache-dir --upgrade --target build/fuzz build/sdist/*
	DBL_MUTATIONS=1000 PYTHONPATH=build/fuzz ASAN_OPTIONS=detect_leaks=0 \
		LD_PRELOAD="$$(g++ -print-file-name=libasan.so) $$(g++ -print-file-name=libstdc++.so)" \
		$(BIN)/pytest -q tests/files/test_damage.py

# The examples, by each of the two CMake routes: installed and with OpenMP, or in the tree and serial.
build/gcc/serve: $(EXAMPLES)
	$(CMAKE) -S cpp -B build/gcc/core -G Ninja -DCMAKE_CXX_COMPILER=g++
	$(BIN)/cmake --install build/gcc/core --prefix build/gcc/installed > /dev/null
	$(CMAKE) -S cpp/examples -B $(@D) -G Ninja -DCMAKE_CXX_COMPILER=g++ \
		-DCMAKE_CXX_FLAGS="-O2 $(WARNINGS)" -DCMAKE_PREFIX_PATH=$(CURDIR)/build/gcc/installed
	$(BUILD) $(@D) --parallel 2 -- --quiet
	@touch $@

build/clang/serve: $(EXAMPLES)
	$(CMAKE) -S cpp/examples -B $(@D) -G Ninja -DCMAKE_CXX_COMPILER=$(CLANG) \
		-DCMAKE_CXX_FLAGS="$(WARNINGS)" -DDBL_SOURCE=$(CURDIR)/cpp -DDBL_OPENMP=OFF
	$(BUILD) $(@D) --parallel 2 -- --quiet
	@touch $@
