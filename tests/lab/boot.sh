#!/usr/bin/env bash
# Boots KERNEL on the files in DIR/root, and prints the output of its job. Fails unless the job
# succeeds and the kernel stays healthy, and then shows the console. LAB_TIMEOUT is in seconds.
# Usage: boot.sh KERNEL DIR
set -euo pipefail

kernel=$1 dir=$2
limit=${LAB_TIMEOUT:-900}

# QEMU shows dies only with Intel as the vendor. Version 7.2 crashes guests with cx16, and now and
# then with a thread for each CPU.
machine=(qemu-system-x86_64 -M pc -accel 'tcg,thread=single' -cpu 'max,vendor=GenuineIntel,-cx16'
  -smp '8,sockets=2,dies=2,cores=2' -serial "file:$dir/console" -serial stdio)
for node in 0 1; do
  machine+=(-object "memory-backend-ram,id=ram$node,size=1G" -numa "node,memdev=ram$node"
    -numa "cpu,node-id=$node,socket-id=$node")
done
# Automatic NUMA balancing makes page faults of its own.
options="console=ttyS0 numa_balancing=disable"
port=/dev/ttyS1

fail() {
  echo "The guest's console:"
  tr -d '\r' <"$dir/console"
  echo "FAILED: $1"
  exit 1
}

(cd "$dir/root" && find . | cpio --create --format=newc --owner=0:0 --quiet) >"$dir/initramfs"
: >"$dir/console"
status=0
timeout --foreground --kill-after=5 "$limit" "${machine[@]}" -m 2G -nodefaults -nic none \
  -display none -no-reboot -kernel "$kernel" -initrd "$dir/initramfs" \
  -append "$options loglevel=5 panic=-1 oops=panic mitigations=off cryptomgr.notests -- $port" \
  </dev/null || status=$?

((status != 124)) || fail "the guest did not end within $limit s"
((status == 0)) || fail "QEMU ended with status $status"
! grep -qE 'WARNING:|BUG:|kernel BUG|Call [Tt]race:|Kernel panic' "$dir/console" ||
  fail "the kernel reported a fault"
grep -q 'lab: the job ended' "$dir/console" || fail "the guest stopped before its job ended"
grep -q 'lab: the job ended with status 0' "$dir/console" || fail "the guest's job failed"
