#!/usr/bin/env bash
# Installs the dependencies, builds everything, and runs the tests. Arguments go to ctest.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --tests
build all -DPERFTALLY_TESTS=ON -DPERFTALLY_WERROR="${CI:-OFF}"

# Root loads the BPF programs. ctest's own files stay the user's.
trap 'as_root chown -R --reference="$BUILD_DIR" "$BUILD_DIR/Testing"' EXIT
as_root env PATH="$PATH" ${CI:+CI="$CI"} \
  ctest --test-dir "$BUILD_DIR" --output-on-failure --no-tests=error "$@"
