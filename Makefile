PYTHON ?= python3
VENV := $(CURDIR)/.venv
PY := $(VENV)/bin/python
# Mix uses the package in .venv, and so doesn't install another.
MIX := cd elixir_client && PYTOK_PYTHON=$(PY) mix
KERNELS := $(shell find pytok_port/kernels -name '*.py' -o -name '*.pxd' -o -name '*.h')

.PHONY: demo test test-python test-elixir test-matrix lint format bench soak sanitize platforms lock package docs setup elixir

demo: setup elixir
	@$(MIX) run scripts/demo.exs

test: test-python test-elixir

test-python: setup
	$(PY) -m pytest -q

test-elixir: setup elixir
	$(MIX) test

# The newest Elixir and Python that conda-forge has, no C compiler, and our lowest dependencies.
test-matrix: setup
	scripts/test_matrix.sh $(PY)

lint: setup elixir
	$(PY) -m ruff check
	$(PY) -m ruff format --check
	$(PY) -m mypy
	$(VENV)/bin/lint-imports --no-cache
	$(MIX) format --check-formatted
	$(MIX) compile --force --warnings-as-errors
	@scripts/ensure_elixir.sh dialyzer
	$(MIX) run --no-start scripts/dialyzer.exs

format: setup elixir
	$(PY) -m ruff format
	$(MIX) format

# make bench ARGS="english.txt code.txt --tokenizers gpt2.json --only documents"
bench: setup elixir
	@$(MIX) compile
	PYTOK_PYTHON=$(PY) $(PY) bench/run.py $(ARGS)

# make soak PHASES="bursts supervisors"
soak: setup elixir
	$(MIX) run ../bench/soak.exs $(PHASES)

sanitize: setup
	scripts/sanitize.sh $(PY)

# make platforms TARGETS="clang aarch64"
platforms: setup
	scripts/platforms.sh $(PY) $(TARGETS)

# Pins the newest versions of what a worker imports, and of what compiles the kernels.
lock: setup
	PYTHONPATH=priv $(PY) scripts/lock.py

# The sdist, the wheel and the Mix package, in dist.
package: setup
	PYTHONPATH=priv $(PY) scripts/package.py dist

# The Elixir reference and the guides, in dist/docs. This fetches ExDoc, and so needs Hex.
docs: setup elixir
	PYTHONPATH=priv $(PY) scripts/package.py --mix-only dist/for-docs
	cd dist/for-docs/pytok-* && MIX_ENV=docs PYTOK_PYTHON=$(PY) \
		mix do deps.get + docs --output $(CURDIR)/dist/docs

setup: $(VENV)/kernels

elixir:
	@scripts/ensure_elixir.sh mix

$(VENV)/packages: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "Python 3.11 or later is needed. Name one with: make PYTHON=python3.11"; exit 1; }
	@$(PYTHON) -c 'import ensurepip' 2>/dev/null || scripts/apt_install.sh python3-venv python3-dev
	@echo "Installing pytok_port, its dependencies and its test tools in .venv"
	$(PYTHON) -m venv $(VENV)
	$(PY) -m pip install -q -e '.[test,dev]'
	@touch $@ $(VENV)/kernels

# A compiled kernel wins over its source, so it has to be built again after an edit.
$(VENV)/kernels: $(KERNELS) setup.py | $(VENV)/packages
	@test $@ -nt $(firstword $(shell ls -t $^)) || \
		{ rm -rf build && $(PY) setup.py -q build_ext --inplace --force; }
	@touch $@
