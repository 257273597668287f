# shellcheck shell=bash
# Sourced by the scripts that unpack Debian packages without installing them.

# use_private_apt DIR [APT_OPTION...]
# Fetches package lists into DIR. From then on apt_get and apt_cache read those, and take no package
# for installed.
use_private_apt() {
  mkdir -p "$1"/{lists,archives}/partial
  apt_dir=$(realpath "$1")
  shift
  : >"$apt_dir/status"
  apt_options=(-o Dir::State::Lists="$apt_dir/lists" -o Dir::State::status="$apt_dir/status"
    -o Dir::Cache="$apt_dir" -o Dir::Cache::pkgcache=pkgcache.bin -o Debug::NoLocking=1
    -o APT::Sandbox::User="$(id -un)" -o Acquire::Retries=3 "$@")
  apt_get update --error-on=any
}

apt_get() {
  apt-get -qq "${apt_options[@]}" "$@"
}

apt_cache() {
  apt-cache "${apt_options[@]}" "$@"
}

# unpack ROOT PACKAGE...
unpack() {
  (cd "$apt_dir/archives" && apt_get download "${@:2}")
  unpack_archives "$1"
}

# unpack_with_dependencies ROOT [APT_OPTION...] PACKAGE...
unpack_with_dependencies() {
  apt_get install --download-only --no-install-recommends "${@:2}"
  unpack_archives "$1"
}

unpack_archives() {
  local package
  mkdir -p "$1"
  for package in "$apt_dir"/archives/*.deb; do
    dpkg -x "$package" "$1"
    rm "$package"
  done
}
