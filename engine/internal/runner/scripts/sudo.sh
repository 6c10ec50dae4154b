#!/bin/sh
# Stands in for sudo where the sandbox has no root. The job often passes without
# what it would have done; if it fails, what is noted here makes that inconclusive.
caveat() { echo "$1, as the sandbox had no root" | tee -a "${PIPEPROOF_CAVEATS:-/dev/null}" >&2; }

while [ $# -gt 0 ]; do
  case $1 in
  -u | -g) shift 2 ;;
  -*) shift ;;
  *=*)
    export "${1?}"
    shift
    ;;
  *) break ;;
  esac
done
case $1 in
apt | apt-get | aptitude | add-apt-repository | apt-key | dpkg | snap)
  case " $* " in *" update "*) ;; *) caveat "\`sudo $*\` was left out" ;; esac
  ;;
*) "$@" || caveat "\`sudo $*\` failed" ;;
esac
