#!/bin/sh
# Runs a Docker engine until standard input ends. It is the first process of its
# own namespaces, and keeps its data in a private /run, so nothing outlives it.
set -eu
dir=$1 group=$2 name=$3
PATH=$4
mount -t tmpfs tmpfs /run
# The engine also writes to these, and must not change the machine's own.
for top in etc opt; do
  mkdir -p "/run/$top/upper" "/run/$top/work"
  mount -t overlay overlay -o "lowerdir=/$top,upperdir=/run/$top/upper,workdir=/run/$top/work" "/$top"
done
dockerd --config-file "$dir/daemon.json" --host "unix://$dir/socket" --group "$group" --cgroup-parent "$name" &
engine=$!
read -r _ || true
kill "$engine" || true
wait
find /sys/fs/cgroup -depth -type d \( -path "*/$name" -o -path "*/$name/*" \) -exec rmdir {} +
