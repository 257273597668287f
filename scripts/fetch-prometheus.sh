#!/usr/bin/env bash
# Unpacks this system's Prometheus package, for DIR/prometheus and DIR/promtool. Installing it would
# start a service.
# Usage: fetch-prometheus.sh DIR
set -euo pipefail
# shellcheck source=scripts/debian.sh
source "$(dirname "$0")/debian.sh"

dir=${1:?usage: fetch-prometheus.sh DIR}
use_private_apt "$dir/apt"
packages=(prometheus)
# Later releases keep promtool in a package of its own.
if [[ -n $(apt_cache search --names-only '^promtool$') ]]; then packages+=(promtool); fi
unpack "$dir/root" "${packages[@]}"
rm -r "$dir/apt"
ln -sf root/usr/bin/{prometheus,promtool} "$dir"
