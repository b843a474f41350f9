# Each target makes .venv on first use. Pass options as in: make train ARGS="--model monet"
PYTHON ?= python3
BIN := .venv/bin

.PHONY: train test test-slow lint bench notebook

train: .venv/has-package
	$(BIN)/python scripts/train_mnist.py $(ARGS)

test: .venv/has-test .venv/has-onnx .venv/has-visualdl
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/has-test .venv/has-onnx .venv/has-examples
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

bench: .venv/has-bench
	$(BIN)/python scripts/benchmark.py $(ARGS)

notebook: .venv/has-notebooks
	$(BIN)/jupyter lab notebooks $(ARGS)

.venv/has-package: setup.cfg
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --no-compile -e .
	touch $@

.venv/has-%: .venv/has-package
	$(BIN)/python -m pip install --no-compile -e ".[$*]"
	touch $@
