PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint docs gpu-check

demo: .venv/has-package .venv/fresh-kernels
	$(BIN)/slopeplug demo

test: .venv/has-tools .venv/fresh-kernels
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: .venv/has-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/has-tools
	$(BIN)/python scripts/manual/reference.py
	$(BIN)/python scripts/manual/gather.py
	$(BIN)/zensical build --clean --strict

gpu-check: .venv/has-tools
	$(BIN)/python -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch sees no GPU.')"
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 4 tests/speed/test_gpu.py
	$(BIN)/python benchmarks/speed.py --parts gpu

# numba's cache does not notice when a kernel that another file calls has changed.
.venv/fresh-kernels: $(shell grep -rl --include='*.py' '@compiled' slopeplug plugins) | $(BIN)/pip
	find slopeplug plugins -name '*.nb[ic]' -delete
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-package: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/has-tools: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/has-package
