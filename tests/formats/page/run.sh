#!/usr/bin/env bash
# Tests the HTML page in headless Chromium. Exits with 77 if it has to skip.
# Usage: run.sh MAKE_PAGES PERFTALLY CALLS [NODE_OPTION...]
set -euo pipefail

for program in node chromium; do
  command -v "$program" >/dev/null && continue
  echo "The page's tests need $program on PATH; scripts/install-deps.sh --tests installs it"
  exit 77
done

PAGES=$(mktemp -d)
trap 'rm -rf "$PAGES"' EXIT
"$1" "$PAGES"
PAGES=$PAGES PERFTALLY=$2 CALLS=$3 node "${@:4}" "$(dirname "$0")/main.mjs"
