#!/usr/bin/env bash
# Installs the dependencies, builds everything, and runs the tests. Arguments go to ctest.
# Without any, the x86 guests of the kernel lab run too.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --tests
build all -DPERFTALLY_TESTS=ON -DPERFTALLY_WERROR="${CI:-OFF}"
fetch_test_tools

results=$(realpath "$BUILD_DIR")/Testing/results.xml
run_ctest --output-junit "$results" "$@"
[[ -z ${CI:-} ]] || tests/skips/check_skips.py "$results"

(($# == 0)) || exit 0
if can_run_lab || [[ -n ${CI:-} ]]; then
  tests/lab/run.sh
else
  echo "Skipped the kernel lab, which needs Debian 12 on x86-64"
fi
