#!/usr/bin/env bash
# Unpacks one of Debian's perfs, with its libraries, into DIR, and makes DIR/perf run it. Installs
# nothing. The suite trixie has 6.12, whose formats `stat` prints. The default is the newest, since
# older versions do not inherit :S groups, and so are no fair peer in a benchmark.
# Usage: fetch-perf.sh DIR [SUITE]
set -euo pipefail
# shellcheck source=scripts/debian.sh
source "$(dirname "$0")/debian.sh"

fetch_newer_program "${1:?usage: fetch-perf.sh DIR [SUITE]}" "${2:-trixie-backports}" linux-perf perf
