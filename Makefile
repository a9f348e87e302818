# Each target does its own set-up, in .venv. `make help` lists them.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := $(shell find native -type f)
CPP := $(filter %.cpp %.h,$(NATIVE)) $(wildcard benchmarks/*.cpp tests/native/*.cpp tests/native/*/*.h)

.PHONY: run test lint format reference bench help prerequisites

run: $(VENV)/.built  ## Open the window, or the terminal chat where there is no display
	@$(BIN)/rushlight

test: $(VENV)/.dev  ## Run the tests; needs no torch
	$(BIN)/pytest

lint: $(VENV)/.dev  ## Check style, types and the import contracts
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	@$(BIN)/clang-format --dry-run --Werror $(CPP)

format: $(VENV)/.dev  ## Format the code and rewrite the generated pages
	$(BIN)/ruff check --select I --fix --quiet
	$(BIN)/ruff format
	@$(BIN)/clang-format -i $(CPP)
	$(BIN)/python docs/generate.py

reference: .venv-reference/.built  ## Remake the recorded results, then compare live; needs LIBLLAMA
	PATH="$(CURDIR)/.venv-reference/bin:$$PATH" .venv-reference/bin/python -m tests.reference.record
	PATH="$(CURDIR)/.venv-reference/bin:$$PATH" .venv-reference/bin/pytest -m "" --ignore tests/ui

bench: .venv-reference/.built  ## Measure against the stock runtime; BENCH holds the options
	PATH="$(CURDIR)/.venv-reference/bin:$$PATH" .venv-reference/bin/python -m benchmarks.runtime $(BENCH)

help:
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile | expand -t 12

prerequisites:
	@$(PYTHON) packaging/prerequisites.py "$(CXX)"

# Only executorch's headers and libraries are needed, so it goes beside the environment, without
# its many dependencies.
%/.tools: constraints.txt | prerequisites
	@echo "Setting up $*. The first time takes a few minutes."
	@$(PYTHON) -m venv $*
	@$*/bin/python $(PIP) scikit-build-core pybind11 cmake ninja
	@$*/bin/python $(PIP) --no-deps --upgrade --target $*/sdk executorch
	@touch $@

install = PATH="$(CURDIR)/$(1)/bin:$$PATH" CMAKE_PREFIX_PATH="$(CURDIR)/$(1)/sdk/executorch" \
	SKBUILD_BUILD_DIR=$(1)/build $(1)/bin/python $(PIP) --no-build-isolation --editable "$(2)"

$(VENV)/.built: $(VENV)/.tools pyproject.toml $(NATIVE)
	@echo "Building the native runtime."
	@$(call install,$(VENV),.)
	@touch $@

$(VENV)/.dev: $(VENV)/.built
	@$(call install,$(VENV),.[dev])
	@touch $@

.venv-reference/.built: .venv-reference/.tools pyproject.toml $(NATIVE)
	@$(call install,.venv-reference,.[dev$(comma)export])
	@touch $@

comma := ,
.SECONDARY:
