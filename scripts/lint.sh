#!/usr/bin/env bash
# Checks formatting, C++ and BPF code, scripts and Python types. Needs the build of scripts/test.sh.
# Usage: lint.sh [FILE...], to run clang-tidy on those sources only.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --lint

# sources PATTERN...
sources() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

sources '*.c' '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror
sources '*.sh' .ci/run | xargs -0 shellcheck --external-sources
sources '*.py' | xargs -0 mypy --strict --cache-dir "$BUILD_DIR/mypy"

# clang-tidy counts the warnings that it hides in system headers. It leaves out the lab's module,
# which only a kernel's own build can compile.
{
  sources '*.bpf.c' | xargs -0 clang-tidy --quiet -p "$BUILD_DIR/bpf"
  sources "${@:-*.cpp}" ':!tests/lab/module' |
    xargs -0 --no-run-if-empty -n 1 -P "$(nproc)" clang-tidy --quiet -p "$BUILD_DIR"
} 2> >(grep -v 'warnings\? generated' >&2)
echo "lint: no findings"
