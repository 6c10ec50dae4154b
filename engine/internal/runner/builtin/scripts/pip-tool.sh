#!/bin/sh
# Installs a Python tool apart from the job's packages, and shows only its programs.
set -e
python=$1 dir=$2 requirement=$3 program=$4

"$python" -m venv --without-pip "$dir/env"
"$python" -m pip --python "$dir/env/bin/python" install --quiet --no-compile "$requirement" 2>"$dir/errors" || {
  # An older pip can only install into its own environment.
  grep -q 'no such option' "$dir/errors" || { cat "$dir/errors" >&2; exit 1; }
  "$python" -m venv "$dir/env"
  "$dir/env/bin/pip" install --quiet "$requirement"
}
mkdir -p "$dir/bin"
ln -sf "$dir/env/bin/$program"* "$dir/bin/"
