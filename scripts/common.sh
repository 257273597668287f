# shellcheck shell=bash
# Sourced by the other scripts. Moves to the top of the checkout.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

BUILD_DIR=${BUILD_DIR:-build}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# build TARGET [CMAKE_OPTION...]
build() {
  local target=$1
  shift
  cmake -S . -B "$BUILD_DIR" -DCMAKE_CXX_COMPILER_LAUNCHER=ccache --log-level=WARNING "$@"
  cmake --build "$BUILD_DIR" --target "$target" --parallel "$(nproc)"
}

# Ubuntu's perf and bpftool on PATH are wrappers, which work only with the running kernel's package.
for tools in /usr/lib/linux-tools/*/; do
  if [[ -d $tools ]]; then PATH=$tools:$PATH; fi
done
PATH=$PATH:/usr/sbin
