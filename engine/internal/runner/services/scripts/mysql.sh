#!/bin/bash
# Starts MySQL or MariaDB with the official images' variables, which are MYSQL_NAME or MARIADB_NAME.
set -e
setting() {
  local maria=MARIADB_$1 my=MYSQL_$1
  printf %s "${!maria:-${!my}}"
}
quoted() {
  local text=${1//\\/\\\\}
  printf "'%s'" "${text//\'/\'\'}"
}
options=(--no-defaults --datadir="$HOME/data" --socket=/tmp/mysql.sock --pid-file=/tmp/mysql.pid --innodb-flush-log-at-trx-commit=0)
server=mysqld
if command -v mariadbd >/dev/null && [[ $(command -v mysqld) != /opt/* ]]; then
  server=mariadbd
  options+=(--character-set-server=utf8mb4)
fi

accounts() {
  local password database user
  password=$(quoted "$(setting ROOT_PASSWORD)") database=$(setting DATABASE) user=$(setting USER)
  echo "FLUSH PRIVILEGES;"
  echo "DROP USER IF EXISTS 'root'@'127.0.0.1', 'root'@'::1', 'root'@'$HOSTNAME';"
  echo "ALTER USER 'root'@'localhost' IDENTIFIED BY $password;"
  echo "CREATE USER 'root'@'%' IDENTIFIED BY $password;"
  echo "GRANT ALL ON *.* TO 'root'@'%' WITH GRANT OPTION;"
  [ -z "$database" ] || echo "CREATE DATABASE IF NOT EXISTS \`$database\`;"
  if [ -n "$user" ] && [ "$user" != root ]; then
    echo "CREATE USER $(quoted "$user")@'%' IDENTIFIED BY $(quoted "$(setting PASSWORD)");"
    [ -z "$database" ] || echo "GRANT ALL ON \`$database\`.* TO $(quoted "$user")@'%';"
  fi
}

if [ ! -e initialised ]; then
  if [ -n "$(setting RANDOM_ROOT_PASSWORD)" ]; then
    export MARIADB_ROOT_PASSWORD=$RANDOM$RANDOM$RANDOM
  elif [ -z "$(setting ROOT_PASSWORD)$(setting ALLOW_EMPTY_PASSWORD)$(setting ALLOW_EMPTY_ROOT_PASSWORD)" ]; then
    echo "None of MYSQL_ROOT_PASSWORD, MYSQL_ALLOW_EMPTY_PASSWORD and MYSQL_RANDOM_ROOT_PASSWORD is set" >&2
    exit 1
  fi
  accounts >accounts.sql
  if [ $server = mariadbd ]; then
    mariadb-install-db "${options[@]}" --auth-root-authentication-method=normal --skip-test-db
    mariadbd "${options[@]}" --bootstrap <accounts.sql
  else
    mysqld "${options[@]}" --initialize-insecure --init-file="$HOME/accounts.sql"
  fi
  touch initialised
fi
exec $server "${options[@]}" --port="${MYSQL_TCP_PORT:-3306}"
