# shellcheck shell=bash
# Sourced, in place of common.sh, by the scripts that build with sanitizers.
# shellcheck source=scripts/common.sh
source "$(dirname "${BASH_SOURCE[0]}")/common.sh"

# build_sanitized address|thread TARGET
# The first has UBSan and libFuzzer's counters too, so that tests and fuzzers share their objects.
build_sanitized() {
  local sanitizers=$1
  [[ $1 == thread ]] || sanitizers+=,undefined,fuzzer-no-link
  # The system's libfmt is built with GCC, which names one of its functions otherwise than clang.
  local flags="-O1 -gline-tables-only -DFMT_HEADER_ONLY -D_GLIBCXX_ASSERTIONS"
  build "$2" -DPERFTALLY_TESTS=ON -DCMAKE_CXX_COMPILER=clang++ -DCMAKE_BUILD_TYPE=None \
    -DCMAKE_CXX_FLAGS="$flags -fno-sanitize-recover=all -fsanitize=$sanitizers"
}
