PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
READY := $(VENV)/ready

# The tests start the gateway hundreds of times, and each start would compile it again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-windows lint bench soak fuzz conformance clients

demo: $(READY)
	$(BIN)/mcp-media-gateway demo

test: $(READY)
	$(BIN)/python -m pytest -n auto $(ARGS)

test-windows: $(READY)
	tests/windows/run $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(READY)
	$(BIN)/python -m benchmarks.soak $(ARGS)

fuzz: $(READY)
	$(BIN)/python -m pip install --quiet atheris
	$(BIN)/python -m tests.fuzz $(ARGS)

conformance: $(READY) .tools/node/ready
	$(BIN)/python -m tests.outside.conformance $(URL) $(ARGS)

clients: $(READY) .tools/node/ready .tools/clients/ready .tools/frameworks/ready
	$(BIN)/python -m tests.clients $(ARGS)

.tools/frameworks/ready: tests/clients/requirements.txt
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --no-compile --requirement $<
	touch $@

.tools/node/ready: tests/outside/package.json
.tools/clients/ready: tests/clients/package.json
.tools/node/ready .tools/clients/ready:
	mkdir -p $(@D)
	cp $^ $(@D)
	cd $(@D) && npm install --silent --no-package-lock --no-audit --no-fund
	touch $@

$(READY): pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	touch $@
