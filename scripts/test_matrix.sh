#!/bin/sh
# Runs ExUnit on a new Elixir, and pytest on the newest Python and without a C compiler.
set -eu

python=$1
cache=$PWD/.cache

from_conda_forge() {
  prefix=$cache/$1
  shift
  if ! command -v micromamba >/dev/null; then
    echo "This needs micromamba, to install $* from conda-forge." >&2
    exit 1
  fi
  if [ ! -d "$prefix" ]; then
    echo "Installing $* from conda-forge in $prefix"
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
  fi
}

# Installs a copy of the project, and runs the tests outside the checkout.
pytest_installed() {
  work=$(mktemp -d)
  mkdir "$work/source"
  cp -r pytok_port setup.py pyproject.toml README.md "$work/source"
  rm -f "$work"/source/pytok_port/kernels/*.so
  cp -r tests docs README.md priv pyproject.toml setup.py "$work"
  "$1" -m venv "$work/venv"
  CC=$2 "$work/venv/bin/python" -m pip install -q "$work/source[test]"
  (
    cd "$work"
    venv/bin/python -c "from pytok_port import kernels; assert kernels.ENABLED is $3"
    venv/bin/python -m pytest -q tests --pipelines 40
  )
  rm -rf "$work"
}

from_conda_forge elixir elixir=1.19 erlang=28
(
  cd elixir_client
  export PATH="$cache/elixir/bin:$PATH" MIX_BUILD_ROOT="$cache/elixir-build" PYTOK_PYTHON="$python"
  MIX_ENV=test mix compile --warnings-as-errors
  mix test --warnings-as-errors
)

from_conda_forge python "python>=3.14"
pytest_installed "$cache/python/bin/python" gcc True
pytest_installed "$python" false False
