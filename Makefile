# Every target sets up the virtual environment that it needs.

PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.installed

# Each entry is a Python version and the TensorFlow to test with it. PYTHON_3.12=/path/to/python picks an
# interpreter; otherwise python3.12 is taken from the PATH, or from pyenv.
MATRIX ?= 3.11-newest 3.12-2.20 3.13-newest

.PHONY: demo test lint bench fuzz sweep goldens test-matrix

demo: $(READY)
	$(BIN)/python examples/demo.py

test: $(READY)
	$(BIN)/python -m pytest

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: $(READY)
	$(BIN)/python -m pip install --quiet -e '.[bench]'
	$(BIN)/python benchmarks/bench.py

fuzz: $(READY)
	$(BIN)/python tests/fuzz/long_run.py
	$(BIN)/python tests/fuzz/long_run.py --gradients --programs 500

# Converts every function of the standard library and of Keras.
sweep: $(READY)
	$(BIN)/python tests/transpiler/sweep.py

# Rewrites the expected output in fixtures/. Read the diff before you commit it.
goldens: $(READY)
	UPDATE_GOLDENS=1 $(BIN)/python -m pytest tests/transpiler/test_golden.py tests/cli tests/inspection/test_explain.py

test-matrix: $(addprefix test-with-,$(MATRIX))

test-with-%: version = $(word 1,$(subst -, ,$*))
test-with-%: tensorflow = $(subst ==newest.*,,tensorflow==$(word 2,$(subst -, ,$*)).*)
test-with-%:
	PYENV_VERSION=$(version) $(or $(PYTHON_$(version)),python$(version)) -m venv .venv-$*
	.venv-$*/bin/python -m pip install --quiet --upgrade -e '.[dev]' '$(tensorflow)'
	.venv-$*/bin/python -m pytest

$(READY): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e '.[dev]'
	touch $@
