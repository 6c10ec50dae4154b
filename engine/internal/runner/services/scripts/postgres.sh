#!/bin/bash
# Starts Postgres with the official image's variables.
set -e
PATH=$PATH:$(echo /usr/lib/postgresql/*/bin)
export PGDATA=$HOME/data
user=${POSTGRES_USER:-postgres}
database=${POSTGRES_DB:-$user}

create() {
  # The job's arguments may hold quotes, which the image also leaves to the shell.
  eval 'initdb --no-sync --encoding UTF8 --username "$user" --pwfile password --auth-local trust' \
    '--auth-host "${POSTGRES_HOST_AUTH_METHOD:-md5}" "$@"' "$POSTGRES_INITDB_ARGS"
}

# The image sorts text as en_US does, so that locale is compiled where the system lacks it.
if [ ! -e initialised ] && ! locale -a | grep -qix 'en_US.utf-\?8'; then
  mkdir -p locales
  localedef -i en_US -f UTF-8 locales/en_US.utf8 || rm -r locales
fi
[ ! -d locales ] || export LOCPATH=$HOME/locales

if [ ! -e initialised ]; then
  if [ -z "$POSTGRES_PASSWORD" ] && [ "$POSTGRES_HOST_AUTH_METHOD" != trust ]; then
    echo "POSTGRES_PASSWORD is not set, and POSTGRES_HOST_AUTH_METHOD is not trust" >&2
    exit 1
  fi
  printf '%s\n' "${POSTGRES_PASSWORD:-unused}" >password
  create --locale en_US.UTF-8 2>/dev/null || create --locale C.UTF-8
  if [ "$database" != postgres ]; then
    echo "CREATE DATABASE \"${database//\"/\"\"}\"" | postgres --single -F -c exit_on_error=on postgres
  fi
  touch initialised
fi
exec postgres -F -k /tmp -h '*'
