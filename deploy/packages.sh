#!/bin/sh
# Installs the Debian packages of the server's image, or of the sandbox host's.
set -eu
case ${1:-} in
server) set -- ca-certificates curl git ;;
sandbox)
  # Jobs may read from a registry only if its tool is here to name it, even when they bring their own.
  # Debian 12's own cargo is too old to read a registry without git, and cargo-web is its newer build.
  cargo=cargo
  if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then cargo='cargo-web'; fi
  set -- ca-certificates curl git bubblewrap mmdebstrap uidmap libfaketime tzdata build-essential pkg-config jq unzip xz-utils zip zstd \
    python3 python3-pip python3-venv nodejs npm default-jdk-headless maven "$cargo"
  ;;
*)
  echo "usage: packages.sh server|sandbox" >&2
  exit 2
  ;;
esac
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
rm -rf /var/lib/apt/lists/*
