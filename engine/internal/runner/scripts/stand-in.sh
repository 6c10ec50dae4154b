#!/bin/sh
# Stands in for a program that GitHub's runners have, when this machine lacks it.
set -e
case ${0##*/} in
python) exec python3 "$@" ;;
yarn) exec npm exec --yes --loglevel=error --package=yarn@1 -- yarn "$@" ;;
corepack)
  npm install --global --loglevel=error corepack >&2
  exec "$NPM_CONFIG_PREFIX/bin/corepack" "$@"
  ;;
pipx)
  env=$HOME/work/_tool/pipx
  [ -x "$env/bin/pipx" ] || { python3 -m venv "$env" && "$env/bin/pip" install --quiet pipx; } >&2
  exec "$env/bin/pipx" "$@"
  ;;
esac
