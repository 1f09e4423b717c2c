PYTHON ?= python3
RUL_VENV ?= .venv
EXTRAS ?= dev,onnx
BIN = $(RUL_VENV)/bin
INSTALLED = $(RUL_VENV)/installed-$(EXTRAS)
# On Linux, PyPI's torch brings 3 GB of CUDA. Without an NVIDIA GPU, its makers' build for the CPU is taken.
TORCH ?= $(shell [ "$$(uname)" = Linux ] && ! nvidia-smi -L > /dev/null 2>&1 && echo cpu || echo pypi)
TORCH_INDEX ?= https://download.pytorch.org/whl/cpu
CPU_TORCH = $(BIN)/pip install --no-deps $(shell grep ^torch== constraints.txt)+cpu

.PHONY: install demo test lint

install: $(INSTALLED)

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(RUL_VENV)
ifeq ($(TORCH),cpu)
	$(CPU_TORCH) 2> /dev/null || $(CPU_TORCH) --index-url $(TORCH_INDEX) \
		|| echo "The CPU build of torch could not be had. Taking PyPI's, with about 3 GB of CUDA."
endif
	$(BIN)/pip install --constraint constraints.txt --editable ".[$(EXTRAS)]"
	touch $@

demo: install
	$(BIN)/rul train experiment=demo

test: install
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow"

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
