#!/bin/sh
# A sandbox has no systemd, so this passes the usual requests on to the packages' own scripts.
verb='' units='' now=''
for word; do
  case $word in
  --now) now=yes ;;
  -*) ;;
  *) if [ -z "$verb" ]; then verb=$word; else units="$units ${word%.service}"; fi ;;
  esac
done
case $verb$now in
enableyes) verb=start ;;
disableyes) verb=stop ;;
is-active) verb=status ;;
start | stop | restart | reload | status) ;;
enable | disable | mask | unmask | preset | daemon-reload) exit 0 ;;
*) echo "systemctl $verb: the sandbox has no systemd" >&2 && exit 1 ;;
esac
for unit in $units; do
  /usr/sbin/service "$unit" "$verb" || exit
done
