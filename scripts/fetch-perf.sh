#!/usr/bin/env bash
# Unpacks Debian's newest perf, with its libraries, into DIR, and makes DIR/perf run it. Installs
# nothing. Older versions do not inherit :S groups, so they are no fair peer.
# Usage: fetch-perf.sh DIR
set -euo pipefail
# shellcheck source=scripts/debian.sh
source "$(dirname "$0")/debian.sh"

fetch_newer_program "${1:?usage: fetch-perf.sh DIR}" trixie-backports linux-perf perf
