#!/bin/sh
# Makes a writable Python out of a read-only one. Jobs install packages into the
# Python that was set up for them, and tools such as uv tell that from a virtual
# environment. Python takes its prefix from where its program is, so a copy of
# the program among links to the rest is a whole installation.
set -e
root=$1 own=$2
[ ! -d "$own" ] || exit 0

real=$root/bin/python3
[ -e "$real" ] || real=$root/bin/python
if [ "$root" = /usr ]; then
  # A distribution's Python has its folders built in.
  exec "$real" -m venv "$own"
fi

stdlib=$(LD_LIBRARY_PATH=$root/lib "$real" -Ec 'import os; print(os.path.dirname(os.__file__))')
name=${stdlib##*/}
mkdir -p "$own/bin" "$own/lib/$name/site-packages"
find "$root/lib" -mindepth 1 -maxdepth 1 ! -name 'python[0-9]*' -exec ln -s -t "$own/lib" {} +
find "$stdlib" -mindepth 1 -maxdepth 1 ! -name site-packages ! -name EXTERNALLY-MANAGED -exec ln -s -t "$own/lib/$name" {} +
# Some wheels install a C header beside Python's own, so that folder must be real.
mkdir "$own/include"
for entry in "$root"/include/*; do
  case ${entry##*/} in
  python*) cp -rs "$entry" "$own/include/" ;;
  *) [ ! -e "$entry" ] || ln -s "$entry" "$own/include/" ;;
  esac
done
cp "$real" "$own/bin/$name"
# A free-threaded python3.14t answers to python3.14 too.
for alias in python "${name%.*}" "${name%t}"; do [ -e "$own/bin/$alias" ] || ln -s "$name" "$own/bin/$alias"; done

# pip replaces its own files when it is upgraded, so its folders must be real.
for package in "$stdlib"/site-packages/pip "$stdlib"/site-packages/pip-*-info; do
  [ ! -e "$package" ] || cp -rs "$package" "$own/lib/$name/site-packages/"
done
printf '#!%s\nimport sys\nfrom pip._internal.cli.main import main\nsys.exit(main())\n' "$own/bin/python" >"$own/bin/pip"
chmod +x "$own/bin/pip"
cp "$own/bin/pip" "$own/bin/pip3"
# Up to 3.11, Python came with setuptools.
case $name in python2* | python3.[0-9] | python3.1[01])
  for package in setuptools setuptools-*-info pkg_resources _distutils_hack distutils-precedence.pth; do
    for found in "$stdlib"/site-packages/$package; do
      [ ! -e "$found" ] || cp -rs "$found" "$own/lib/$name/site-packages/"
    done
  done
  ;;
esac
