#!/bin/bash
# Starts MongoDB with the official image's variables. CREATE_ROOT_USER is the request that they make, in base64.
set -e
mkdir -p data
options=(--dbpath data --bind_ip_all --quiet)
[ -z "$CREATE_ROOT_USER" ] || options+=(--auth)

# A server that has no user yet lets localhost create the first.
create_root_user() {
  until { exec 3<>/dev/tcp/127.0.0.1/27017; } 2>/dev/null; do sleep 0.1; done
  base64 -d <<<"$CREATE_ROOT_USER" >&3
  head -c 1 <&3 >/dev/null
}

if [ ! -e initialised ]; then
  {
    [ -z "$CREATE_ROOT_USER" ] || create_root_user
    touch initialised
  } &
fi
exec mongod "${options[@]}"
