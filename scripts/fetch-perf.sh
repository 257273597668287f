#!/usr/bin/env bash
# Unpacks Debian's newest perf, with its libraries, into DIR, and makes DIR/perf run it. Installs
# nothing. Older versions do not inherit :S groups, so they are no fair peer.
# Usage: fetch-perf.sh DIR
set -euo pipefail
# shellcheck source=scripts/debian.sh
source "$(dirname "$0")/debian.sh"

suite=trixie
mkdir -p "${1:?usage: fetch-perf.sh DIR}"
dir=$(realpath "$1")
# shellcheck disable=SC2016 # the placeholder is apt's
mirror=$(apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p)
if [[ -z $mirror ]]; then
  echo "fetch-perf.sh needs a Debian mirror in apt's lists; run apt-get update" >&2
  exit 1
fi

for name in $suite $suite-backports; do
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $name main"
done >"$dir/sources.list"
use_private_apt "$dir" -o Dir::Etc::SourceList="$dir/sources.list" -o Dir::Etc::SourceParts=/dev/null
unpack_with_dependencies "$dir/root" -t $suite-backports linux-perf

libraries=$dir/root/usr/lib/$(g++ -print-multiarch)
loader=$(find "$libraries" -maxdepth 1 -name 'ld-linux*' -print -quit)
printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
  "$loader" "$libraries" "$dir/root/usr/bin/perf" >"$dir/perf"
chmod +x "$dir/perf"
