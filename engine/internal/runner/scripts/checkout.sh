#!/bin/sh
# Makes a clone from the pack on standard input.
set -e
dir=$1 notes=$2 url=$3 commit=$4 branch=$5

mkdir -p "$dir"
cd "$dir"
git init --quiet --initial-branch=_unborn
git config gc.auto 0
git remote add origin "$url" 2>/dev/null || true
if [ -s "$notes/shallow" ]; then cat "$notes/shallow" >>.git/shallow; fi
git index-pack --stdin >/dev/null
git update-ref --stdin <"$notes/refs"
if [ -n "$branch" ]; then
  git checkout --quiet --force -B "$branch" "$commit"
else
  git checkout --quiet --force --detach "$commit"
fi
