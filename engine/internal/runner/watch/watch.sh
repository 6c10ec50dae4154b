#!/bin/bash -p
# Records one call of a tool, then becomes that tool. Names start with _ so that
# they hide none of the job's variables.
#
# usage: watch LINE PROGRAM [ARGUMENT]...
_root=${0%/*} _line=$1 _program=$2 _real=$2
shift 2

if [[ $_program != */* ]]; then
  _search=:$PATH:
  # A step may have saved its PATH for later ones, so the shims can be on it several times in a row.
  while [[ $_search == *:"$_root"/shims:* ]]; do _search=${_search//:"$_root"\/shims:/:}; done
  _search=${_search#:}
  if ! _real=$(PATH=${_search%:} type -P -- "$_program"); then
    echo "$_program: command not found" >&2
    exit 127
  fi
fi

# A call's id starts with that of the call that made it. Deep ones are a test's own business.
export PIPEPROOF_CALL=${PIPEPROOF_CALL:-0}.$$
_record=$_root/calls/${PIPEPROOF_STEP:-none}/$PIPEPROOF_CALL
if [[ $PIPEPROOF_CALL != *.*.*.*.*.*.*.* && -d ${_record%/*} ]]; then
  { printf '%s\0' "$PIPEPROOF_CALL" "$_line" "$PWD" $(($# + 1)) "$_program" "$@" >>"${_record%/*}/list"; } 2>/dev/null
  { export -p >"$_record"; } 2>/dev/null
fi

if [[ -n ${PIPEPROOF_FAIL:-} && "$_program $*" == "$PIPEPROOF_FAIL" ]]; then
  # The tool still runs, so that later steps find its reports. One that fails anyway
  # may be expected to, so it is made to pass: either way the job should notice.
  PIPEPROOF_FAIL='' "$_real" "$@"
  _flipped=$(($? == 0))
  printf %s "$_flipped" >"$_root/failed"
  exit "$_flipped"
fi
exec "$_real" "$@"
