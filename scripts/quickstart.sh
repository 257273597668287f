#!/usr/bin/env bash
# Installs the dependencies, builds perftally, and profiles a parallel build of a part of itself.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

scripts/install-deps.sh
build perftally
perftally=$(realpath "$BUILD_DIR/perftally")

job=$(mktemp -d)
trap 'rm -rf "$job"' EXIT
cp -r user/base "$job"
cat >"$job/Makefile" <<'MAKE'
CXXFLAGS = -std=c++20 -O1 -I.
base.a: $(patsubst %.cpp,%.o,$(wildcard base/*.cpp))
	ar rc $@ $^
MAKE

events='{cpu-clock,page-faults,context-switches}:S'
printf "\n$ perftally record -e '%s' --top 6 -- make -s -j2\n" "$events"
cd "$job"
as_root "$perftally" record -e "$events" --top 6 -- make -s -j2
printf '\nThe program is %s\n' "$perftally"
