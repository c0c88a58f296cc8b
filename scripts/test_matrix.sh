#!/bin/sh
# Runs ExUnit on a new Elixir, and pytest on the newest Python, without a C compiler, and with the
# lowest versions that pyproject.toml allows.
set -eu

python=$1
cache=$PWD/.cache

# Makes a venv with this Python, beside copies of the project and its tests, outside the checkout.
prepare() {
  work=$(mktemp -d)
  mkdir "$work/source"
  cp -r pytok_port setup.py pyproject.toml MANIFEST.in README.md LICENSE "$work/source"
  rm -f "$work"/source/pytok_port/kernels/*.so
  cp -r tests docs README.md LICENSE priv pyproject.toml setup.py "$work"
  # These test the checkout, whatever is installed.
  rm "$work/tests/project/test_distributions.py" "$work/tests/project/test_docs_and_source.py"
  "$1" -m venv "$work/venv"
}

pip_install() {
  "$work/venv/bin/python" -m pip install -q "$@"
}

# Takes whether the kernels must be there, and then options for pytest.
run_pytest() {
  (
    cd "$work"
    venv/bin/python -c "from pytok_port import kernels; assert kernels.ENABLED is $1"
    shift
    venv/bin/python -m pytest -q tests --pipelines 40 "$@"
  )
  rm -rf "$work"
}

lowest_versions() {
  "$python" - <<'END'
import tomllib
with open("pyproject.toml", "rb") as file:
    manifest = tomllib.load(file)
project = manifest["project"]
named = project["dependencies"] + project["optional-dependencies"]["hub"]
for requirement in named + manifest["build-system"]["requires"]:
    print(requirement.replace(">=", "=="))
END
}

test_lowest_versions() {
  prepare "$1"
  lowest_versions >"$work/lowest.txt"
  pip_install -r "$work/lowest.txt"
  pip_install --no-build-isolation -c "$work/lowest.txt" "$work/source"
  # transformers needs newer versions than ours, so its comparisons are left out.
  oracles=$(grep -oE '(sentencepiece|tokenizers)==[0-9.]+' pyproject.toml)
  # shellcheck disable=SC2086
  pip_install -c "$work/lowest.txt" $oracles hypothesis numpy pytest tiktoken
  grep -rl --include 'test_*.py' '^from transformers' "$work/tests" | xargs rm
  # The tests edit models through sentencepiece's schema, whose newest copy needs a new protobuf.
  pip_install --no-deps --target "$work/older" sentencepiece==0.2.1
  cp "$work"/older/sentencepiece/*_pb2.py "$work"/venv/lib/python3*/site-packages/sentencepiece
  run_pytest True --pipelines 10 --ignore-glob '*/test_install*' -k 'not chat_parity'
}

scripts/conda_forge.sh "$cache/elixir" elixir=1.19 erlang=28
(
  cd elixir_client
  export PATH="$cache/elixir/bin:$PATH" MIX_BUILD_ROOT="$cache/elixir-build" PYTOK_PYTHON="$python"
  MIX_ENV=test mix compile --warnings-as-errors
  mix test --warnings-as-errors
)

scripts/conda_forge.sh "$cache/python" "python>=3.14"
prepare "$cache/python/bin/python"
pip_install "$work/source[test]"
run_pytest True

prepare "$python"
(export CC=false && pip_install "$work/source[test]")
run_pytest False --ignore-glob '*/test_install*'

# The oldest packages have wheels only for the oldest Python.
scripts/conda_forge.sh "$cache/python3.11" python=3.11
test_lowest_versions "$cache/python3.11/bin/python"
