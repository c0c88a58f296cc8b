#!/bin/sh
# Runs the kernels' tests on copies built with AddressSanitizer and UBSan, and with ThreadSanitizer.
# It needs gcc on Linux. A second argument, "address" or "thread", picks one of the two.
set -eu

python=$1
project=$PWD
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

build() {
  mkdir "$work/$1" && cd "$project"
  cp -r pytok_port tests priv conftest.py setup.py pyproject.toml README.md "$work/$1"
  cd "$work/$1" && rm -f pytok_port/kernels/*.so
  CC=gcc CFLAGS="$2" LDFLAGS="$2" "$python" setup.py -q build_ext --inplace
}

# The first argument names the sanitizer's library, and the others go to pytest.
run_tests() {
  libraries="$(gcc -print-file-name="$1") $(gcc -print-file-name=libstdc++.so)"
  shift
  # Python's own allocator would hide a read past the end of a bytes object, and ThreadSanitizer
  # can't place its memory if addresses are very random.
  set -- setarch -R env PYTHONMALLOC=malloc LD_PRELOAD="$libraries" "$python" -c '
import sys, pytest
from pytok_port import kernels
assert kernels.ENABLED
sys.exit(pytest.main(["-q", "-s", "-x", *sys.argv[1:]]))' "$@"
  ASAN_OPTIONS=detect_leaks=0 TSAN_OPTIONS=halt_on_error=1 "$@"
}

if [ "${2:-address}" = address ]; then
  build address "-fsanitize=address,undefined -fno-sanitize-recover=all"
  run_tests libasan.so -k "not reference and not published" --pipelines 600 \
    tests/api/test_training.py tests/compiled/test_byte_cuts.py tests/compiled/test_unmarking.py \
    tests/compiled/test_word_masks.py tests/components/test_odd_vocabularies.py \
    tests/components/test_random_pipelines.py tests/formats/test_sentencepiece.py \
    tests/port/test_responder.py tests/port/test_table_cache.py
fi

if [ "${2:-thread}" = thread ]; then
  build thread -fsanitize=thread
  run_tests libtsan.so -k "not fork" tests/compiled/test_threads.py
fi
