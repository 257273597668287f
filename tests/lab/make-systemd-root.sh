#!/usr/bin/env bash
# Fills ROOT with the files of a guest that boots this system's systemd, and has perftally installed
# as the package has it.
# Usage: make-systemd-root.sh ROOT BUILD_DIR
set -euo pipefail

root=$1 build=$2 here=$(dirname "$0")
calls=$build/tests/profiled/calls
units=$root/lib/systemd/system

"$here/make-root.sh" "$root" "" "$build/perftally" "$calls" /lib/systemd/systemd \
  /usr/bin/{systemctl,systemd-sysusers}
DESTDIR=$root cmake --install "$build" --prefix /usr >/dev/null
install "$here/../../packaging/debian/postinst" "$root/bin/perftally.postinst"
install "$here/service-test.sh" "$root/bin/service-test"

mkdir -p "$root"/{run,srv,image,var/tmp} "$units"
objcopy --strip-all "$calls" "$root/image/contained"
objcopy --only-keep-debug "$calls" "$root/image/contained.debug"

echo root:x:0:0::/:/bin/sh >"$root/etc/passwd"
echo root:x:0: >"$root/etc/group"
# Without an id, systemd takes this for a first boot and enables every unit.
echo 0123456789abcdef0123456789abcdef >"$root/etc/machine-id"
cp /lib/systemd/system/{sysinit,basic}.target "$units"
cat >"$units/lab-job.service" <<'UNIT'
[Service]
ExecStart=/init /dev/ttyS1
StandardOutput=tty
UNIT
