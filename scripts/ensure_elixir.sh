#!/bin/sh
# Makes sure that a command of Elixir or Erlang is there: mix or dialyzer.
set -eu

if command -v "$1" >/dev/null; then exit 0; fi

case "$1" in
  dialyzer) packages="erlang-dialyzer" ;;
  *) packages="elixir erlang-ssl ca-certificates procps" ;;
esac
# shellcheck disable=SC2086
exec "$(dirname "$0")/apt_install.sh" $packages
