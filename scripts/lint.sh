#!/usr/bin/env bash
# Checks formatting, C++ and BPF code, scripts and Python types. Needs the build of scripts/test.sh.
# Usage: lint.sh [FILE...], to run clang-tidy only on the folders of those sources.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh --lint

# sources PATTERN...
sources() {
  git ls-files -z --cached --others --exclude-standard -- "$@"
}

# tidy_folder FOLDER
# Most of clang-tidy's time goes to system headers, so it reads a folder's sources as one. The names
# in their unnamed namespaces must therefore differ.
tidy_folder() {
  local files=("$PWD/$1"/*.cpp) main file others=()
  main=${files[0]}
  if [[ -e $1/main.cpp ]]; then main=$PWD/$1/main.cpp; fi
  for file in "${files[@]}"; do
    [[ $file == "$main" ]] || others+=(--extra-arg=-include --extra-arg="$file")
  done
  clang-tidy --quiet -p "$BUILD_DIR" "${others[@]}" "$main"
}
export -f tidy_folder
export BUILD_DIR

sources '*.c' '*.cpp' '*.h' | xargs -0 clang-format --dry-run --Werror
sources '*.sh' .ci/run 'packaging/debian/p*' | xargs -0 shellcheck --external-sources
sources '*.py' | xargs -0 mypy --strict --cache-dir "$BUILD_DIR/mypy"

# clang-tidy counts the warnings that it hides in system headers. It leaves out the lab's module,
# which only a kernel's own build can compile.
{
  sources '*.bpf.c' | xargs -0 clang-tidy --quiet -p "$BUILD_DIR/bpf"
  sources "${@:-*.cpp}" ':!tests/lab/module' | sed -z 's|/[^/]*$||' | sort -zu |
    xargs -0 --no-run-if-empty -n 1 -P "$(nproc)" bash -c 'tidy_folder "$@"' tidy_folder
} 2> >(grep -v 'warnings\? generated' >&2)
echo "lint: no findings"
