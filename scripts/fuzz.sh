#!/usr/bin/env bash
# Fuzzes the reader of perf.data, or that of pprof, under ASan and UBSan, for ten minutes by default.
# Usage: fuzz.sh [SECONDS [pprof]]
# The corpus and any findings stay in build-fuzz. To repeat a finding, give its file to fuzz_reader
# or fuzz_pprof in build-fuzz/tests/fuzz.
set -euo pipefail
BUILD_DIR=${BUILD_DIR:-build}-fuzz
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

seconds=${1:-600} target=fuzz_${2:-reader}
if (($# > 2)) || [[ ! $seconds =~ ^[1-9][0-9]*$ || ${2:-pprof} != pprof ]]; then
  echo "usage: fuzz.sh [SECONDS [pprof]]" >&2
  exit 2
fi

scripts/install-deps.sh --tests --fuzz
# The system's libfmt is built with GCC, which names one of its functions otherwise than clang does.
flags="-O1 -gline-tables-only -DFMT_HEADER_ONLY -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all"
build "$target" -DPERFTALLY_TESTS=ON -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="$flags -fsanitize=address,undefined,fuzzer-no-link"

corpus=$BUILD_DIR/corpus-$target
mkdir -p "$corpus" "$BUILD_DIR/findings"
if [[ $target == fuzz_pprof ]]; then
  gunzip <tests/fixtures/version1.pprof >"$corpus/version1"
else
  build fuzz_seeds
  "$BUILD_DIR/tests/fuzz/fuzz_seeds" "$corpus"
  # Real recordings, where they lie beside the checkout. Large ones would only slow the fuzzer.
  for folder in ../shared/data/{perfdata,recordings}; do
    [[ -d $folder ]] || continue
    find "$folder" -type f -size -33k ! -name '*.tsv' ! -name '*.txt' -exec cp -ft "$corpus" {} +
  done
fi

UBSAN_OPTIONS=print_stacktrace=1 "$BUILD_DIR/tests/fuzz/$target" "$corpus" \
  -max_total_time="$seconds" -max_len=32768 -timeout=10 -malloc_limit_mb=512 -rss_limit_mb=2048 \
  -artifact_prefix="$BUILD_DIR/findings/" -print_final_stats=1
