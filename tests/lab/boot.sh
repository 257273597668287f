#!/usr/bin/env bash
# Boots DIR/kernel/vmlinuz on the files in DIR/root, and prints the output of its job. Fails unless
# the job succeeds and the kernel stays healthy, and then shows the console. LAB_TIMEOUT is in
# seconds.
# Usage: boot.sh QEMU DIR
set -euo pipefail

qemu=$1 dir=$2
limit=${LAB_TIMEOUT:-1200}
data=$(dirname "$qemu")/root/usr/share

# With -icount, each instruction takes 2^shift ns of the guest's time and idle time is skipped, so a
# busy host changes nothing that the guest can measure.
# QEMU shows dies only on an Intel model. It aborts if their CPUID leaf, 31, is the last one.
machine=(-M pc -cpu 'Nehalem,level=32' -smp '8,sockets=2,dies=2,cores=2' -icount 'shift=2,sleep=off'
  -L "$data/qemu" -L "$data/seabios" -serial "file:$dir/console" -serial stdio)
for node in 0 1; do
  machine+=(-object "memory-backend-ram,id=ram$node,size=512M" -numa "node,memdev=ram$node"
    -numa "cpu,node-id=$node,socket-id=$node")
done
# Automatic NUMA balancing makes page faults of its own.
options='console=ttyS0 numa_balancing=disable tsc=reliable'
port=/dev/ttyS1

options+=' loglevel=5 panic=-1 oops=panic'
# These only save time.
options+=' mitigations=off init_on_alloc=0 cryptomgr.notests'

fail() {
  echo "The guest's console:"
  tr -d '\r' <"$dir/console"
  echo "FAILED: $1"
  exit 1
}

(cd "$dir/root" && find . | cpio --create --format=newc --owner=0:0 --quiet) >"$dir/initramfs"
: >"$dir/console"
status=0
timeout --foreground --kill-after=5 "$limit" "$qemu" "${machine[@]}" -m 1G -nodefaults -nic none \
  -display none -no-reboot -kernel "$dir/kernel/vmlinuz" -initrd "$dir/initramfs" \
  -append "$options -- $port" </dev/null || status=$?

((status != 124)) || fail "the guest did not end within $limit s"
((status == 0)) || fail "QEMU ended with status $status"
! grep -qE 'WARNING:|BUG:|kernel BUG|Call [Tt]race:|Kernel panic' "$dir/console" ||
  fail "the kernel reported a fault"
grep -q 'lab: the job ended' "$dir/console" || fail "the guest stopped before its job ended"
grep -q 'lab: the job ended with status 0' "$dir/console" || fail "the guest's job failed"
