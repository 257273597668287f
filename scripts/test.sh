#!/usr/bin/env bash
# Installs the dependencies, builds everything, and runs the tests. Arguments go to ctest.
# Without any, the x86 guests of the kernel lab run too.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --tests
build all -DPERFTALLY_TESTS=ON -DPERFTALLY_WERROR="${CI:-OFF}"
if [[ ! -x $BUILD_DIR/perf-6.12/perf ]] && grep -qx ID=debian /etc/os-release; then
  scripts/fetch-perf.sh "$BUILD_DIR/perf-6.12" trixie
fi
[[ -x $BUILD_DIR/prometheus/promtool ]] || scripts/fetch-prometheus.sh "$BUILD_DIR/prometheus"

# Root loads the BPF programs. ctest's own files stay the user's.
trap 'as_root chown -R --reference="$BUILD_DIR" "$BUILD_DIR/Testing"' EXIT
as_root env PATH="$PATH" ${CI:+CI="$CI"} \
  ctest --test-dir "$BUILD_DIR" --output-on-failure --no-tests=error "$@"

(($# == 0)) || exit 0
if can_run_lab || [[ -n ${CI:-} ]]; then
  tests/lab/run.sh
else
  echo "Skipped the kernel lab, which needs Debian 12 on x86-64"
fi
