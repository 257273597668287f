#!/usr/bin/env bash
# Runs tests on Debian's kernels, in QEMU guests under software emulation. The kernels stay in
# BUILD_DIR/lab; remove that folder to look for newer ones.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"
# shellcheck source=scripts/debian.sh
source scripts/debian.sh

usage() {
  echo "usage: run.sh [6.1] [6.12] [--filter GTEST_FILTER | --shell COMMANDS]" >&2
  exit 2
}

guests=() job=guest-tests
while (($# > 0)); do
  case $1 in
    6.1 | 6.12) guests+=("$1") ;;
    --filter | --shell)
      (($# > 1)) || usage
      if [[ $1 == --shell ]]; then job=$2; else job="guest-tests ${2@Q}"; fi
      shift
      ;;
    *) usage ;;
  esac
  shift
done
((${#guests[@]} > 0)) || guests=(6.1 6.12)

# prepare GUEST
prepare() {
  local dir=$lab/$1
  [[ -e $dir/kernel/vmlinuz ]] || tests/lab/fetch-kernel.sh "$1" "$dir/kernel"
  tests/lab/build-module.sh "$dir/kernel/headers" "$dir/module"
  tests/lab/make-root.sh "$dir/root" "" "$built"/{perftally,tests/{workload,{lab,kernel}_tests}}
  cp "$dir/module/lab_pmu.ko" "$dir/root"
}

# run_guest GUEST
run_guest() {
  local dir=$lab/$1 start=$SECONDS
  printf '%s\n' "$job" >"$dir/root/job"
  tests/lab/boot.sh "$qemu" "$dir" || return
  echo "Passed on $(basename "$(realpath "$dir/kernel/vmlinuz")") in $((SECONDS - start)) s"
}

scripts/install-deps.sh --tests --lab
build lab_programs -DPERFTALLY_TESTS=ON >&2
built=$(cd "$BUILD_DIR" && pwd)
lab=$built/lab
# Under -icount, Debian 12's QEMU lets one busy CPU starve the others.
qemu=$lab/qemu/qemu-system-x86_64
[[ -x $qemu ]] || fetch_newer_program "$lab/qemu" trixie qemu-system-x86 qemu-system-x86_64
for guest in "${guests[@]}"; do prepare "$guest"; done

if ((${#guests[@]} == 1)); then
  run_guest "${guests[0]}"
  exit
fi

# A shell's background jobs ignore Ctrl-C, but QEMU sets a handler of its own and so ends.
pids=()
for guest in "${guests[@]}"; do
  (run_guest "$guest" 2>&1 | sed --unbuffered "s/^/$guest: /") &
  pids+=($!)
done
for index in "${!guests[@]}"; do
  wait "${pids[index]}" || failed+=("${guests[index]}")
done
if [[ -v failed ]]; then
  echo "The lab failed on: ${failed[*]}" >&2
  exit 1
fi
