#!/bin/sh
# Runs in place of `playwright install`, whose downloads are no package registry's.
# It puts this machine's Chromium where Playwright would have put its own.
browser=$(command -v chromium || command -v chromium-browser || command -v google-chrome) || {
  echo "chromium: command not found" >&2
  exit 127
}
echo "this machine's Chromium ran in place of Playwright's own browsers" >>"${PIPEPROOF_CAVEATS:-/dev/null}"

for word in "$@"; do
  shift
  case $word in
  install-deps) exit 0 ;;
  --with-deps) ;;
  *) set -- "$@" "$word" ;;
  esac
done
"$@" --dry-run | sed -n 's/^ *Install location: *\(.*chromium.*\)/\1/p' | while read -r dir; do
  # Where the program lies differs between Playwright's versions.
  for program in chrome-linux/chrome chrome-linux64/chrome chrome-linux/headless_shell chrome-headless-shell-linux64/chrome-headless-shell; do
    mkdir -p "$dir/${program%/*}"
    printf '#!/bin/sh\nexec %s "$@"\n' "$browser" >"$dir/$program"
    chmod +x "$dir/$program"
  done
  touch "$dir/INSTALLATION_COMPLETE" "$dir/DEPENDENCIES_VALIDATED"
done
