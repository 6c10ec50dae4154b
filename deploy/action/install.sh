#!/usr/bin/env bash
# Puts pipeproof in the runner's temporary folder, and readies the runner for sandboxes.
set -euo pipefail

if [ -n "$INPUT_BINARY" ]; then
  ln -sf "$(realpath "$INPUT_BINARY")" "$RUNNER_TEMP/pipeproof"
else
  # The runner's Go fetches the version that go.mod asks for.
  GOTOOLCHAIN=auto go build -C "$GITHUB_ACTION_PATH/../.." -trimpath -o "$RUNNER_TEMP/pipeproof" ./cmd/pipeproof
fi

# A machine of one's own is left as it is.
if [ "$INPUT_MODE" = audit ] || [ "${RUNNER_ENVIRONMENT:-}" != github-hosted ]; then
  exit 0
fi
sudo apt-get update -qq
sudo apt-get install -y -qq --no-install-recommends bubblewrap libfaketime
# Ubuntu 24.04 denies user namespaces to a program with no AppArmor profile.
if [ -e /proc/sys/kernel/apparmor_restrict_unprivileged_userns ]; then
  sudo sysctl -qw kernel.apparmor_restrict_unprivileged_userns=0
fi
