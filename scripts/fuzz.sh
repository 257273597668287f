#!/usr/bin/env bash
# Fuzzes the perf.data reader under ASan and UBSan, for ten minutes by default.
# Usage: fuzz.sh [SECONDS]
# The corpus and any findings stay in build-fuzz. To repeat a finding, give its file to
# build-fuzz/tests/fuzz/fuzz_reader.
set -euo pipefail
BUILD_DIR=${BUILD_DIR:-build}-fuzz
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

seconds=${1:-600}
if (($# > 1)) || [[ ! $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "usage: fuzz.sh [SECONDS]" >&2
  exit 2
fi

scripts/install-deps.sh --tests --fuzz
# The system's libfmt is built with GCC, which names one of its functions otherwise than clang does.
flags="-O1 -gline-tables-only -DFMT_HEADER_ONLY -D_GLIBCXX_ASSERTIONS -fno-sanitize-recover=all"
build fuzz_reader -DPERFTALLY_TESTS=ON -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None \
  -DCMAKE_CXX_FLAGS="$flags -fsanitize=address,undefined,fuzzer-no-link"
build fuzz_seeds

corpus=$BUILD_DIR/corpus
mkdir -p "$corpus" "$BUILD_DIR/findings"
"$BUILD_DIR/tests/fuzz/fuzz_seeds" "$corpus"
# Real recordings, where they lie beside the checkout. Large ones would only slow the fuzzer.
for folder in ../shared/data/{perfdata,recordings}; do
  [[ -d $folder ]] || continue
  find "$folder" -type f -size -33k ! -name '*.tsv' ! -name '*.txt' -exec cp -ft "$corpus" {} +
done

UBSAN_OPTIONS=print_stacktrace=1 "$BUILD_DIR/tests/fuzz/fuzz_reader" "$corpus" \
  -max_total_time="$seconds" -max_len=32768 -timeout=10 -malloc_limit_mb=512 -rss_limit_mb=2048 \
  -artifact_prefix="$BUILD_DIR/findings/" -print_final_stats=1
