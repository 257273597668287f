#!/usr/bin/env bash
# Runs tests on Debian's kernels, in QEMU guests under software emulation. The kernels stay in
# BUILD_DIR/lab; remove that folder to look for newer ones. Debian's 7.3 is not offered, because
# the test module would need a newer compiler and hrtimer_setup() there.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/../../scripts/common.sh"

usage() {
  cat >&2 <<'USAGE'
usage: run.sh [GUEST...] [--filter GTEST_FILTER | --shell COMMANDS]
  6.1, 6.12    x86-64 with two sockets of two dies, and the test PMUs; the default
  systemd      6.1 with systemd as its first process, for the packaged service; also the default,
               unless there is an option
  arm64        both arm64-newest and arm64-oldest: Linux 6.12 with its real PMU driver
USAGE
  exit 2
}

guests=() job=
while (($# > 0)); do
  case $1 in
    6.1 | 6.12 | systemd | arm64-newest | arm64-oldest) guests+=("$1") ;;
    arm64) guests+=(arm64-newest arm64-oldest) ;;
    --filter | --shell)
      (($# > 1)) || usage
      if [[ $1 == --shell ]]; then job=$2; else job="guest-tests ${2@Q}"; fi
      shift
      ;;
    *) usage ;;
  esac
  shift
done
if ((${#guests[@]} == 0)); then
  guests=(6.1 6.12)
  [[ -n $job ]] || guests+=(systemd)
fi
mapfile -t guests < <(printf '%s\n' "${guests[@]}" | sort --unique)

if ! can_run_lab; then
  echo "the kernel lab needs Debian 12 on x86-64" >&2
  exit 1
fi

for guest in "${guests[@]}"; do
  tests/lab/prepare.sh "$guest" >&2
  default_job='guest-tests'
  [[ $guest != systemd ]] || default_job='service-test'
  printf '%s\n' "${job:-$default_job}" >"$BUILD_DIR/lab/$guest/root/job"
done
((${#guests[@]} > 1)) || exec tests/lab/boot.sh "$BUILD_DIR/lab/${guests[0]}"

pids=() failed=()
for guest in "${guests[@]}"; do
  (tests/lab/boot.sh "$BUILD_DIR/lab/$guest" 2>&1 | sed --unbuffered "s/^/$guest: /") &
  pids+=($!)
done
for index in "${!guests[@]}"; do
  wait "${pids[index]}" || failed+=("${guests[index]}")
done
if ((${#failed[@]} > 0)); then
  echo "The lab failed on: ${failed[*]}" >&2
  exit 1
fi
