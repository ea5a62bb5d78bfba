# The benchmarks, for the Makefile in the root. See docs/benchmarks.md.
IN_SUITE := cd asv_bench && DBL_SERVE=$(CURDIR)/build/gcc/serve
TABLES := $(IN_SUITE) $(BIN)/python -m tables $(OPTIONS)

.PHONY: data bench bench-quick tables compare accuracy dimensions margins production coverage

data: .venv/bench .venv/data
	cd asv_bench && $(BIN)/python -m fetch $(SETS)

bench: .venv/bench build/gcc/serve
	$(IN_SUITE) $(BIN)/asv machine --yes
	$(IN_SUITE) $(BIN)/asv run --python=same --show-stderr $(ASV_OPTIONS)

bench-quick: export DBL_QUICK = 1
bench-quick: .venv/bench build/gcc/serve
	$(TABLES) > /dev/null
	$(IN_SUITE) $(BIN)/asv machine --yes
	$(IN_SUITE) $(BIN)/asv run --python=same --quick --show-stderr --bench '^search\.'

tables: .venv/bench build/gcc/serve
	$(TABLES) $(BENCH)

compare: .venv/bench
	$(TABLES) speed.Peers

accuracy: .venv/bench
	$(TABLES) accuracy guarantees sizes.Budgets

dimensions: .venv/bench
	$(TABLES) dimensions fit_costs

margins: .venv/bench
	$(TABLES) margins

production: .venv/bench build/gcc/serve
	$(TABLES) serving interrupts cluster

coverage: .venv/test
	$(BIN)/python tests/coverage_study.py
