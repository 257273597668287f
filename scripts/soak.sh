#!/usr/bin/env bash
# Runs `serve` for ten minutes through a million short threads and a thousand short-lived cgroups.
# Usage: soak.sh [--seconds N] [--threads N] [--cgroups N]
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --tests
build perftally -DPERFTALLY_TESTS=ON
build workload
as_root env PATH="$PATH" tests/soak/soak.py "$BUILD_DIR"/{perftally,tests/workload} "$@"
