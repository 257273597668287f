#!/usr/bin/env bash
# Checks formatting, C++ and BPF code, scripts and Python types. Needs the build of scripts/test.sh.
# Usage: lint.sh [PATH...], to run clang-tidy only on the targets that have sources under PATH.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --lint
tidy=$(clang_tidy)
# If apt had no lists before, the step above has installed the default version.
command -v "$tidy" >/dev/null || tidy=clang-tidy

# sources PATTERN...
sources() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

# translation_units [PATH...]
# Prints the files that the build compiles, most of which are unity batches. clang-tidy reads the
# same batches, so that it parses the headers less often.
translation_units() {
  local unit path
  sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' "$BUILD_DIR/compile_commands.json" | sort -u |
    while IFS= read -r unit; do
      for path in "${@:-}"; do
        if [[ $unit == "$PWD/$path"* ]] || grep -qF "#include \"$PWD/$path" "$unit"; then
          printf '%s\0' "$unit"
          break
        fi
      done
    done
}

sources '*.c' '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror
sources '*.sh' .ci/run 'packaging/debian/p*' | xargs -0 shellcheck --external-sources
sources '*.py' | xargs -0 mypy --strict --cache-dir "$BUILD_DIR/mypy"

# clang-tidy counts the warnings that it hides in system headers. It leaves out the lab's module,
# which only a kernel's own build can compile.
{
  sources '*.bpf.c' | xargs -0 "$tidy" --quiet -p "$BUILD_DIR/bpf"
  translation_units "$@" |
    xargs -0 -n 1 -P "$(nproc)" "$tidy" --quiet --config-file=.clang-tidy -p "$BUILD_DIR"
} 2> >(grep -v 'warnings\? generated' >&2)
echo "lint: no findings"
