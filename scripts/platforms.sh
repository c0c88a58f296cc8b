#!/bin/sh
# Builds the kernels for other platforms, on Debian for x86-64, and tests those that can run there.
# The arguments after the interpreter pick from `targets`. docs/platforms.md says what each shows.
set -eu

python=$1
shift
targets=${*:-workflow clang aarch64 macos musl}
scripts=$PWD/scripts
project=$PWD
cache=$PWD/.cache/platforms
kernel_tests="byte_cuts decode_streams linear_scans odd_vocabularies quirks random_pipelines
  responder sentencepiece special_tokens stored table_cache threads training unmarking word_masks"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# Takes a file that the Debian packages after it bring.
from_debian() {
  [ -e "$1" ] || { shift && "$scripts/apt_install.sh" "$@"; }
}

# Installs Python 3.11 for one of conda's platforms, for its headers and perhaps to run it.
python_for() {
  "$scripts/conda_forge.sh" "$cache/$1" --platform "$@" python=3.11
}

# Builds a copy of the project as its users would, but with clang. The other targets compile the C
# file that this leaves, as Cython writes the same for every platform.
build_with_clang() {
  [ ! -d "$work/clang" ] || return 0
  from_debian /usr/bin/clang clang
  mkdir "$work/clang" && cd "$project"
  cp -r pytok_port tests priv setup.py pyproject.toml README.md LICENSE "$work/clang"
  cd "$work/clang" && rm -f pytok_port/kernels/*.so
  echo "Compiling with $(clang --version | head -n 1)"
  CC=clang "$python" setup.py -q build_ext --inplace --build-temp "$work/temp"
  grep -q "clang version" pytok_port/kernels/*.so
}

# Takes the file to write, the conda platform whose headers fit, and the compiler's command.
cross_compile() {
  output=$1 headers=$cache/$2/include/python3.11
  shift 2
  cd "$work/clang"
  # shellcheck disable=SC2046
  "$@" $("$python" -c 'import setup; print(*setup.FLAGS)') -DNDEBUG -fwrapv -fPIC -shared \
    -Werror=implicit-function-declaration -Ipytok_port/kernels -I"$headers" \
    "$work/temp/joined/_compiled.c" -o "$output"
}

# Takes the folder of a build, its interpreter, its processor, and then options for pytest.
run_tests() {
  cd "$1"
  interpreter=$2 processor=$3
  shift 3
  export PYTHONPATH="$PWD" PYTOK_CACHE_DIR="$PWD/cache"
  # Without the kernels most tests would still pass, and the others would skip.
  "$interpreter" - "$processor" <<'END'
import os, platform, sys
from pytok_port import Tokenizer, kernels
encoder = Tokenizer({"type": "WordLevel", "vocab": {"<unk>": 0}})._engine.encoder
if not (kernels.ENABLED and isinstance(encoder, kernels.Encoder)):
    sys.exit("The kernels are not in use.")
if not os.path.samefile(os.path.dirname(kernels.EXTENSION_PATH), "pytok_port/kernels"):
    sys.exit(f"The kernels are those of another build: {kernels.EXTENSION_PATH}")
if platform.machine() != sys.argv[1]:
    sys.exit(f"The processor is {platform.machine()}, not {sys.argv[1]}.")
END
  for file in $kernel_tests; do set -- "$@" tests/*/"test_$file.py"; done
  "$interpreter" -m pytest -q -k "not published" "$@"
}

try_workflow() {
  "$scripts/conda_forge.sh" "$cache/actionlint" actionlint shellcheck
  PATH=$cache/actionlint/bin:$PATH actionlint "$project"/.github/workflows/*.yml
}

try_clang() {
  build_with_clang
  run_tests "$work/clang" "$python" x86_64
}

# Installs the versions that the tests have here, as wheels for aarch64.
install_aarch64_packages() {
  "$python" -m pip freeze --exclude-editable | grep -iE "^($(echo "$*" | tr ' ' '|'))==" \
    >"$work/wanted.txt"
  if ! cmp -s "$work/wanted.txt" "$packages/wanted.txt"; then
    echo "Installing the tests' packages for aarch64 in $packages"
    rm -rf "$packages"
    "$python" -m pip install -q --target "$packages" --python-version 3.11 --only-binary :all: \
      --platform manylinux2014_aarch64 --platform manylinux_2_28_aarch64 -r "$work/wanted.txt"
    cp "$work/wanted.txt" "$packages"
  fi
}

try_aarch64() {
  from_debian /usr/bin/qemu-aarch64 qemu-user
  from_debian /usr/bin/aarch64-linux-gnu-gcc gcc-aarch64-linux-gnu
  from_debian /usr/aarch64-linux-gnu/include/stdio.h libc6-dev-arm64-cross
  python_for linux-aarch64
  packages=$cache/linux-aarch64/lib/python3.11/site-packages
  install_aarch64_packages jinja2 msgpack protobuf pyromark regex rich typer \
    huggingface.hub hypothesis numpy pytest sentencepiece tokenizers
  build_with_clang
  cp -r "$work/clang" "$work/aarch64" && rm "$work"/aarch64/pytok_port/kernels/*.so
  # shellcheck disable=SC2046
  cross_compile "$work/aarch64/pytok_port/kernels/_compiled.cpython-311-aarch64-linux-gnu.so" \
    linux-aarch64 aarch64-linux-gnu-gcc \
    $(cd "$work/clang" && "$python" -c 'import setup; print(*setup.PARALLEL_FLAGS)')
  # With -0 this script is `sys.executable`, so the workers that tests start are emulated too.
  emulated=$cache/linux-aarch64/bin/emulated-python
  cat >"$emulated" <<'END'
#!/bin/sh
exec qemu-aarch64 -L /usr/aarch64-linux-gnu -0 "$0" "${0%/*}/python3.11" "$@"
END
  chmod +x "$emulated"
  run_tests "$work/aarch64" "$emulated" aarch64 --pipelines 40
}

# Takes zig's name of the target, conda's, and then any library to link with.
compile_with_zig() {
  [ -d "$cache/zig" ] || "$python" -m pip install -q --target "$cache/zig" ziglang==0.17.1
  target=$1 platform=$2
  shift 2
  python_for "$platform" --no-deps
  build_with_clang
  echo "Compiling for $target"
  cross_compile "$work/$target.so" "$platform" \
    env ZIG_GLOBAL_CACHE_DIR="$work/zig" "$cache/zig/ziglang/zig" cc -target "$target" "$@"
}

# A universal2 Python compiles for both processors. A real build leaves missing symbols for import
# time, and linking with libpython finds them now.
try_macos() {
  compile_with_zig aarch64-macos osx-arm64 "$cache/osx-arm64/lib/libpython3.11.dylib"
  compile_with_zig x86_64-macos osx-64 "$cache/osx-64/lib/libpython3.11.dylib"
}

try_musl() {
  compile_with_zig x86_64-linux-musl linux-64
}

for name in $targets; do
  started=$(date +%s)
  echo "== $name"
  case $name in
    workflow | clang | aarch64 | macos | musl) ("try_$name") ;;
    *) echo "The targets are workflow, clang, aarch64, macos and musl." >&2 && exit 2 ;;
  esac
  echo "== $name passed in $(($(date +%s) - started)) s"
done
