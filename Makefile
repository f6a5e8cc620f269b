PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PORT ?= 3000
DEVICE ?= cuda

export BENTOML_DO_NOT_TRACK := true
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: install demo test test-lowest test-gpu bench docs lint format constraints

install: $(VENV)/.installed

$(VENV)/.installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Heedful needs Python 3.11 or newer: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@

demo: install
	$(BIN)/heedful demo --port $(PORT)

# On the CPU, where the same seed gives the same model. `make test-gpu` checks a GPU.
test: install
	CUDA_VISIBLE_DEVICES= $(BIN)/pytest --numprocesses 2 --dist loadgroup

# With the lowest version that pyproject.toml allows of each direct dependency.
test-lowest: install
	$(BIN)/uv venv --clear --seed --python $(BIN)/python build/lowest
	$(BIN)/uv pip install --python build/lowest --resolution lowest-direct --editable '.[dev]'
	build/lowest/bin/pytest --numprocesses 2 --dist loadgroup

# On a GPU host this uses whichever Python already has torch, unless `make install` has made one.
test-gpu:
	$(or $(wildcard $(BIN)/python),$(PYTHON)) -m scripts.check_gpu --device $(DEVICE)

bench: install
	$(BIN)/python -m benchmarks $(PARTS)

docs: install
	$(BIN)/python -m scripts.write_settings_docs

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format .

# Records the versions in the environment. A build tag such as +cpu would not install elsewhere.
constraints:
	echo '# The versions that the tests ran with. `make constraints` rewrites this file.' > constraints.txt
	$(BIN)/python -m pip list --format freeze --exclude heedful --exclude pip --exclude setuptools | sed 's/+.*//' >> constraints.txt
