#!/bin/sh
# Installs packages that GitHub's runners come with, and leaves their servers as they are there: stopped.
set -e
apt() { sudo DEBIAN_FRONTEND=noninteractive apt-get --quiet --yes --no-install-recommends "$@"; }
apt install "$@" || { apt update && apt install "$@"; }

for package; do
  case $package in
  postgresql | nginx | apache2) sudo service "$package" stop ;;
  mariadb-server)
    sudo mariadb -e "ALTER USER root@localhost IDENTIFIED VIA unix_socket OR mysql_native_password USING PASSWORD('root')"
    sudo service mariadb stop
    sudo ln -sf mariadb /etc/init.d/mysql
    ;;
  esac
done
