PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PYTEST := $(BIN)/pytest --numprocesses 3 --dist loadgroup --no-loadscope-reorder

BENCHMARKS := agent backlog colocation dashboard floods interfaces placement sizes soak topology
BENCHMARKS := $(addprefix bench-,$(BENCHMARKS))

.PHONY: demo test test-long test-alerts replay drills simulate-long planning lint install $(BENCHMARKS)

demo: install
	$(BIN)/multikueue demo

test: install
	$(PYTEST) -m 'not long'

test-long: install
	$(PYTEST) -m long

replay: install
	$(if $(wildcard $(RECORDINGS)/*.jsonl),,$(error RECORDINGS must be a folder of *.jsonl files))
	MULTIKUEUE_RECORDINGS=$(RECORDINGS) $(BIN)/pytest -rP --timeout=0 tests/agent/test_recordings.py

drills: install
	$(BIN)/multikueue drill --rounds 5

simulate-long: install
	$(BIN)/python -m multikueue.sim run 10000

$(BENCHMARKS): bench-%: install
	$(BIN)/python -m benchmarks.$* $(ARGS)

planning: install
	$(BIN)/multikueue simulate --seeds 101-108 --baselines
	$(BIN)/multikueue simulate --seeds 101-108 --change configs/planning/no-preemption

test-alerts:
	promtool test rules tests/telemetry/alert_cases.yaml

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q multikueue
	touch $@
