#!/bin/sh
# Installs Debian packages, or prints the command that does.
set -eu

if [ "$(id -u)" = 0 ]; then as_root=""; else as_root="sudo -n"; fi

if ! command -v apt-get >/dev/null || ! $as_root true 2>/dev/null; then
  echo "Some programs are missing. On Debian or Ubuntu, run:" >&2
  echo "  sudo apt-get install $*" >&2
  echo "On macOS, run: brew install elixir python" >&2
  exit 1
fi

echo "Installing with apt-get: $*"
$as_root apt-get update -qq
$as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
