#!/bin/sh
# Runs the property tests on a copy whose kernels have AddressSanitizer and UBSan. Needs gcc.
set -eu

python=$1
copy=$(mktemp -d)
trap 'rm -rf "$copy"' EXIT
cp -r pytok_port tests setup.py pyproject.toml README.md "$copy"
cd "$copy"
rm -f pytok_port/kernels/*.so

flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
CC=gcc CFLAGS="$flags" LDFLAGS="$flags" "$python" setup.py -q build_ext --inplace

# Python's own allocator would hide a read past the end of a bytes object.
export PYTHONMALLOC=malloc ASAN_OPTIONS=detect_leaks=0 LD_PRELOAD
LD_PRELOAD="$(gcc -print-file-name=libasan.so) $(gcc -print-file-name=libstdc++.so)"
"$python" -c 'from pytok_port import kernels; assert kernels.ENABLED'
"$python" -m pytest -q -s --pipelines 600 -k "not reference" \
  tests/test_random_pipelines.py tests/test_odd_vocabularies.py tests/test_training.py
