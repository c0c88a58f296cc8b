#!/bin/sh
# Installs packages of conda-forge in the folder that the first argument names, unless it is there.
# The other arguments go to `micromamba create`.
set -eu

prefix=$1
shift

if [ -d "$prefix" ]; then exit 0; fi

if ! command -v micromamba >/dev/null; then
  echo "This needs micromamba, to install $* from conda-forge." >&2
  exit 1
fi

echo "Installing $* from conda-forge in $prefix"
micromamba create -y -q -p "$prefix" -c conda-forge "$@" >/dev/null
