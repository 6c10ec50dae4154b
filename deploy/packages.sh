#!/bin/sh
# Installs the Debian packages of the server's image, or of the sandbox host's.
set -eu
case $1 in
server) set -- ca-certificates curl git ;;
sandbox)
  set -- ca-certificates curl git bubblewrap mmdebstrap uidmap libfaketime tzdata build-essential pkg-config jq unzip xz-utils zip zstd \
    python3 python3-pip python3-venv nodejs npm default-jdk-headless maven
  ;;
*) exit 2 ;;
esac
apt-get update -qq
DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"
rm -rf /var/lib/apt/lists/*
