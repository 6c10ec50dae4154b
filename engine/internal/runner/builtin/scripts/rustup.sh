#!/bin/sh
# Stands in for rustup, and for the programs that it would pass on to a toolchain.
home=$HOME/.rustup
program=${0##*/}
caveat() { echo "$1" | tee -a "${PIPEPROOF_CAVEATS:-/dev/null}" >&2; }

case ${1:-} in +*)
  RUSTUP_TOOLCHAIN=${1#+}
  shift
  ;;
esac
name=${RUSTUP_TOOLCHAIN:-$(cat "$home/override" 2>/dev/null || cat "$home/default" 2>/dev/null || echo default)}
root=$home/toolchains/$name
if [ ! -d "$root" ]; then
  [ "$name" = stable ] || caveat "the default Rust toolchain ran in place of $name"
  root=$home/toolchains/default
fi

run() {
  # A release stands in for nightly by allowing unstable features.
  case $name in nightly*) export RUSTC_BOOTSTRAP=1 ;; esac
  export RUSTUP_TOOLCHAIN="$name" PATH="$HOME/.cargo/bin:$root/bin:$PATH"
  program=$1
  shift
  [ ! -x "$root/bin/$program" ] || exec "$root/bin/$program" "$@"
  case $program in cargo | rustc | rustdoc | rustfmt) ;; *) exec "$program" "$@" ;; esac
  caveat "this Rust toolchain has no $program"
  exit 127
}

# add KIND NAME... notes each target or component that the toolchain lacks.
add() {
  kind=$1
  shift
  for item in "$@"; do
    case $item in
    -* | stable | beta | nightly* | 1.*) continue ;;
    rustfmt*) path=bin/rustfmt ;;
    clippy*) path=bin/cargo-clippy ;;
    rust-src) path=lib/rustlib/src ;;
    *) path=lib/rustlib/$item ;;
    esac
    [ -e "$root/$path" ] || caveat "the Rust $kind $item is not installed"
  done
}

[ "$program" = rustup ] || run "$program" "$@"
case "${1:-} ${2:-}" in
"default ") echo "$name" ;;
"default "*) echo "$2" >"$home/default" ;;
"override set" | "override add") echo "$3" >"$home/override" ;;
"override unset") rm -f "$home/override" ;;
"target add" | "target install" | "component add")
  kind=$1
  shift 2
  add "$kind" "$@"
  ;;
"run "*)
  name=$2 root=$home/toolchains/$2
  shift 2
  run "$@"
  ;;
"which "*) echo "$root/bin/$2" ;;
"show "* | "toolchain list") echo "$name" ;;
"--version " | "-V ") echo "rustup 1.28.0 (Pipeproof's stand-in)" ;;
esac
