# Each target does its own set-up, in .venv. `make help` lists them.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PIP := -m pip install --quiet --disable-pip-version-check --constraint constraints.txt
NATIVE := $(shell find native -type f)
PACKAGED := $(shell find app registry resources packaging/notices -type f ! -name "*.pyc")
NPM := $(shell command -v npm)
LINUX := $(filter Linux,$(shell uname))
CPP := $(filter %.cpp %.h,$(NATIVE)) $(wildcard benchmarks/*.cpp tests/native/*.cpp tests/native/*/*.h)

.PHONY: run test test-large test-arm lint format fuzz sanitize reference bench wheel app test-packages help prerequisites

run: $(VENV)/.built  ## Open the window, or the terminal chat where there is no display
	@$(BIN)/rushlight

test: $(VENV)/.dev $(if $(NPM),$(VENV)/.mcp-servers)  ## Run the tests; needs no torch
	$(BIN)/pytest

test-large: .venv-reference/.built  ## Build and check models of 1.7B and 3B; 10 GB of downloads
	.venv-reference/bin/pytest -m large -rP tests/large

test-arm: $(VENV)/.dev build/arm/.sdk  ## Trace ARM's linear kernels under qemu-user; Debian or Ubuntu
	$(BIN)/python -m tests.native.arm_linear build/arm/executorch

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

fuzz: $(VENV)/.dev  ## Fuzz our own parsers; FUZZ holds the options
	@$(BIN)/python $(PIP) atheris
	$(BIN)/python -m tests.fuzz $(FUZZ)

# Python is not built with them, so their runtime is preloaded. It never frees everything.
sanitize: .venv-sanitize/.built  ## Test the native code under AddressSanitizer and UBSan; Linux, GCC
	LD_PRELOAD="$$($(CXX) -print-file-name=libasan.so) $$($(CXX) -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0 .venv-sanitize/bin/pytest --capture=sys tests/engine

reference: .venv-reference/.built  ## Remake the recorded results, then compare live; needs LIBLLAMA
	PATH="$(CURDIR)/.venv-reference/bin:$$PATH" .venv-reference/bin/python -m tests.reference.record
	PATH="$(CURDIR)/.venv-reference/bin:$$PATH" .venv-reference/bin/pytest -m "not packages and not large" --ignore tests/ui

bench: .venv-reference/.built  ## Measure against the stock runtime; BENCH holds the options
	PATH="$(CURDIR)/.venv-reference/bin:$$PATH" .venv-reference/bin/python -m benchmarks.runtime $(BENCH)

wheel: build/wheel/.built  ## Build the source package and the wheel, in dist/

app: wheel  ## Build the application that needs no Python, in dist/
	@PYTHON=$(PYTHON) packaging/app/build.sh dist/*.whl

test-packages: app $(VENV)/.dev  ## Install each package outside the checkout, and chat with it
	@$(BIN)/python $(PIP) uv
	$(BIN)/pytest -m packages tests/packages

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 15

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

build/arm/.sdk: $(VENV)/.tools
	@$(BIN)/python $(PIP) --no-deps --upgrade --no-compile --platform manylinux_2_28_aarch64 --target $(@D) executorch
	@touch $@

with_tools = PATH="$(CURDIR)/$(1)/bin:$$PATH" CMAKE_PREFIX_PATH="$(CURDIR)/$(1)/sdk/executorch"
install = $(call with_tools,$(1)) \
	SKBUILD_BUILD_DIR=$(1)/build $(1)/bin/python $(PIP) --no-build-isolation --editable "$(2)"

$(VENV)/.built: $(VENV)/.tools pyproject.toml $(NATIVE)
	@echo "Building the native runtime."
	@$(call install,$(VENV),.)
	@touch $@

$(VENV)/.dev: $(VENV)/.built
	@$(call install,$(VENV),.[dev])
	@touch $@

# The reference MCP servers that run on Node.js. Without npm, their tests are skipped.
$(VENV)/.mcp-servers: $(wildcard tests/fixtures/mcp-servers/*.json) | $(VENV)/.tools
	@mkdir -p $(VENV)/mcp-servers && cp $^ $(VENV)/mcp-servers
	@npm ci --prefix $(VENV)/mcp-servers --ignore-scripts --no-audit --no-fund --silent
	@touch $@

# One of executorch's dependencies has no wheel, and is built here without isolation as we are.
.venv-reference/.built: .venv-reference/.tools pyproject.toml $(NATIVE)
	@.venv-reference/bin/python $(PIP) "setuptools>=70.1"
	@$(call install,.venv-reference,.[dev$(comma)export$(comma)reference])
	@touch $@

.venv-sanitize/.built: .venv-sanitize/.tools pyproject.toml $(NATIVE)
	@SKBUILD_CMAKE_DEFINE=RUSHLIGHT_SANITIZE=ON $(call install,.venv-sanitize,.[dev])
	@touch $@

# The wheel is built from the source package, which shows that to be whole.
build/wheel/.built: $(VENV)/.tools pyproject.toml README.md $(NATIVE) $(PACKAGED)
	@$(BIN)/python $(PIP) build $(if $(LINUX),auditwheel patchelf)
	@rm -rf build/wheel dist/*.whl dist/*.tar.gz && mkdir -p dist
	$(call with_tools,$(VENV)) python -m build --quiet --no-isolation --skip-dependency-check -o build/wheel
	$(if $(LINUX),$(call with_tools,$(VENV)) auditwheel repair -w dist build/wheel/*.whl,cp build/wheel/*.whl dist)
	@cp build/wheel/*.tar.gz dist
	@touch $@

comma := ,
.SECONDARY:
