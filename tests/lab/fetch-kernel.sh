#!/usr/bin/env bash
# Unpacks Debian's newest x86-64 cloud kernel of a series that has headers, as DIR/vmlinuz and
# DIR/headers. Installs nothing.
# Usage: fetch-kernel.sh SERIES DIR
set -euo pipefail
# shellcheck source=scripts/debian.sh
source "$(dirname "$0")/../../scripts/debian.sh"

series=$1 dir=$(realpath -m "$2")
rm -rf "$dir"
use_private_apt "$dir/apt"

headers=$(apt_cache pkgnames "linux-headers-$series." | sed -n '/[0-9]-cloud-amd64$/p' |
  sort -V | tail -n 1)
if [[ -z $headers ]]; then
  echo "apt's sources have no Linux $series with headers; the lab needs those of Debian 12" >&2
  exit 1
fi
release=${headers#linux-headers-}
mapfile -t parts < <(apt_cache depends "$headers" | grep -oE 'linux-(headers|kbuild)-\S+')
echo "Fetching Linux $release"
unpack "$dir" "linux-image-$release" "${parts[@]}"

# The headers name their common part by the path that it has when installed.
sed -i "s| /usr/src/| $dir/usr/src/|" "$dir/usr/src/$headers/Makefile"
ln -s "usr/src/$headers" "$dir/headers"
rm -rf "${dir:?}"/{apt,lib}
ln -s "boot/vmlinuz-$release" "$dir/vmlinuz"
