#!/bin/sh
# The job is root already, and keeps its variables so that it still finds the proxy.
user=root
while [ $# -gt 0 ]; do
  case $1 in
  -u | --user) user=$2 && shift ;;
  --user=*) user=${1#*=} ;;
  -g | --group | -p | --prompt) shift ;;
  --) shift && break ;;
  -*) ;;
  *) break ;;
  esac
  shift
done
[ $# -gt 0 ] || exit 0
[ "$user" = root ] || exec runuser -u "$user" -- env "$@"
exec env "$@"
