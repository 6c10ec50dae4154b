#!/bin/sh
# Makes a writable copy of a toolchain, less its manuals.
set -e
shared=$1 own=$2
[ ! -d "$own" ] || exit 0
mkdir -p "$own"
tar -C "$shared" --exclude=./share/doc -cf - . | tar -C "$own" -xf -
chmod -R u+w "$own"

# A link that leaves the toolchain would lead to a read-only file, or to none.
cd "$own"
find . -type l \( -lname '/*' -o -xtype l \) | while read -r link; do
  if [ -e "$shared/$link" ]; then
    rm "$link"
    cp -RL "$shared/$link" "$link"
    chmod -R u+w "$link"
  fi
done
