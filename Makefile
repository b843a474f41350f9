# Each target makes .venv on first use. Pass options as in: make train ARGS="--model monet"
PYTHON ?= python3
BIN := .venv/bin
IS_SUPPORTED := import sys; (3, 10) <= sys.version_info < (3, 14) or sys.exit( \
    'paddle_gcn needs Python 3.10 to 3.13, and this is %d.%d. Try: make PYTHON=python3.12' % sys.version_info[:2])

.PHONY: train map test test-slow lint docs bench notebook

train: .venv/has-package
	$(BIN)/python scripts/train_mnist.py $(ARGS)

map: .venv/has-package
	$(BIN)/python -m paddle_gcn train-pixels $(ARGS)

test: .venv/has-test .venv/has-onnx .venv/has-visualdl
	$(BIN)/python -m pytest -n 2 --dist worksteal -m "not slow" $(ARGS)

test-slow: .venv/has-test .venv/has-onnx .venv/has-examples .venv/has-napari
	$(BIN)/python -m pytest -n 2 --dist worksteal -m slow $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: .venv/has-docs
	$(BIN)/sphinx-build -q -W --keep-going docs/reference build/reference
	@echo "Open build/reference/index.html"

bench: .venv/has-bench .venv/has-onnx
	$(BIN)/python scripts/benchmark.py $(ARGS)

notebook: .venv/has-notebooks
	$(BIN)/jupyter lab notebooks $(ARGS)

# A .venv that a failed try left without pip, or with another Python, is made again.
.venv/has-package: setup.cfg
	@$(BIN)/python -c "import pip; $(IS_SUPPORTED)" 2>/dev/null || { \
	    $(PYTHON) -c "$(IS_SUPPORTED)" && $(PYTHON) -m venv --clear .venv; }
	$(BIN)/python -m pip install --no-compile -e .
	touch $@

.venv/has-%: .venv/has-package
	$(BIN)/python -m pip install --no-compile -e ".[$*]"
	touch $@
