# The packages, and the tests on other platforms, for the Makefile in the root.
.PHONY: sdist test-package test-oldest test-serial test-aarch64

# The git repository is a fresh one, so that uncommitted work is tested too. The wheel is built from
# the sdist, and auditwheel gives it its own OpenMP library, as the peers' wheels have theirs.
test-package: .venv/tools
	folder=$$(mktemp -d) && trap 'rm -rf "$$folder"' EXIT && cd "$$folder" && \
	git init -q repository && git -C repository --work-tree="$(CURDIR)" add -A && \
	git -C repository -c user.name=dbl -c user.email=dbl@localhost commit -qm dbl && \
	git clone -q repository clone && \
	$(BIN)/python -m build --no-isolation --outdir plain clone > /dev/null && \
	PATH="$(BIN):$$PATH" auditwheel repair --wheel-dir manylinux plain/*.whl && \
	$(BIN)/pip wheel -q --no-deps --no-build-isolation -w git "git+file://$$folder/repository" && \
	sed -n '/^```python/,/^```$$/{/^```/!p}' clone/README.md > example.py && \
	for wheel in git/*.whl manylinux/*.whl; do \
		$(BIN)/uv venv -q --clear --python $(BIN)/python env && \
		$(BIN)/uv pip install -q --no-cache --python env --no-deps "$$wheel" && \
		$(BIN)/uv pip install -q --python env -r clone/pyproject.toml pandas && \
		env/bin/python example.py && \
		diff -r clone/cpp/include "$$(env/bin/python -c 'import dbl; print(dbl.get_include())')" || exit; \
	done && \
	$(BIN)/uv pip install -q --python env lightgbm faiss-cpu && \
	env/bin/python clone/tests/beside_peers.py dbl sklearn lightgbm faiss && \
	env/bin/python clone/tests/beside_peers.py faiss lightgbm sklearn dbl

# A build from the sdist shares no object file with any other.
sdist: .venv/tools
	rm -rf build/sdist && $(BIN)/python -m build --sdist --outdir build/sdist > /dev/null

# Builds and tests in build/TARGET, given a Python, and which versions of the libraries to take.
define test_with
	$(BIN)/uv venv -q --clear --python $(1) build/$@
	$(BIN)/uv pip install -q --python build/$@ --resolution $(2) --only-binary :all: \
		-r pyproject.toml --extra test --group build
	$(BIN)/uv pip install -q --python build/$@ --no-build-isolation --no-deps --no-cache build/sdist/*
	build/$@/bin/python -I -c 'import dbl; dbl.show_config()'
	$(SHARING_CORES) build/$@/bin/pytest $(IN_PARALLEL)
endef

# As in make test-python3.14.
test-python%: sdist
	micromamba create -qy -p $(CURDIR)/build/python$* -c conda-forge python=$*
	$(call test_with,build/python$*/bin/python,highest)

# Old libraries use what their own newer dependencies have deprecated.
test-oldest: sdist
	$(call test_with,$(BIN)/python,lowest-direct) -W ignore::DeprecationWarning

# What macOS gets: Clang, libc++ and no OpenMP. On Linux a thread that Python ends at exit is unwound
# by libgcc, so that must be the only unwinder; and NumPy has another C++ library there than dbl.
test-serial: export LDFLAGS = -lgcc_s
test-serial: export DBL_OPENMP = OFF
test-serial: export CC = $(CLANG) -stdlib=libc++
test-serial: export CXX = $(CLANG) -stdlib=libc++
test-serial: sdist
	$(call test_with,$(BIN)/python,highest) -k "not (daemon_thread and np.unique)"

AARCH64 := -G Ninja -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++

# The models that it serves are fitted and saved on this machine.
test-aarch64: .venv/test .venv/tools
	$(CMAKE) -S cpp -B build/aarch64-tests $(AARCH64) -DCMAKE_CXX_FLAGS="-O3 -Wno-psabi" -DDBL_BUILD_TESTS=ON
	$(BUILD) build/aarch64-tests --parallel 2 -- --quiet
	qemu-aarch64 build/aarch64-tests/dbl_tests
	$(CMAKE) -S cpp/examples -B build/aarch64 $(AARCH64) -DCMAKE_CXX_FLAGS="-O3 -Wno-psabi $(WARNINGS)" \
		-DDBL_SOURCE=$(CURDIR)/cpp
	$(BUILD) build/aarch64 --parallel 2 -- --quiet
	DBL_EXAMPLES=aarch64 $(SHARING_CORES) $(BIN)/pytest $(IN_PARALLEL) cpp/tests/embedding/test_examples.py
