#!/usr/bin/env bash
# Measures perftally beside perf, and prints the tables of docs/performance.md.
# PERF names the perf to compare with; by default, Debian's newest is fetched. Arguments go to
# tests/bench/bench.py.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --tests
{
  build perftally -DPERFTALLY_TESTS=ON
  build workload
  build calls
  if [[ -z ${PERF:-} ]]; then
    PERF=$BUILD_DIR/peer/perf
    [[ -x $PERF ]] || scripts/fetch-perf.sh "$BUILD_DIR/peer"
  fi
} >&2

as_root /usr/bin/python3 -B tests/bench/bench.py --perf "$(command -v "$PERF")" \
  --perftally "$BUILD_DIR/perftally" --workload "$BUILD_DIR/tests/workload" \
  --calls "$BUILD_DIR/tests/profiled/calls" "$@"
