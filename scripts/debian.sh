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

# mirror_of LABEL
# Prints the address from which apt has the archive of that label, if it has it.
mirror_of() {
  # shellcheck disable=SC2016 # the placeholder is apt's
  apt-get indextargets --format '$(REPO_URI)' "Label: $1" | sed -n 1p
}

# fetch_newer_program DIR SUITE PACKAGE PROGRAM
# Unpacks PACKAGE of trixie or trixie-backports, with its libraries, into DIR/root, and makes
# DIR/PROGRAM run it.
fetch_newer_program() {
  local dir mirror suite libraries loader
  dir=$(realpath -m "$1")
  mirror=$(mirror_of Debian)
  if [[ -z $mirror ]]; then
    echo "fetching $3 needs a Debian mirror in apt's lists; run apt-get update" >&2
    return 1
  fi

  mkdir -p "$dir"
  for suite in trixie "$2"; do
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main"
  done | uniq >"$dir/sources.list"
  use_private_apt "$dir/apt" -o Dir::Etc::SourceList="$dir/sources.list" \
    -o Dir::Etc::SourceParts=/dev/null
  unpack_with_dependencies "$dir/root" -t "$2" "$3"
  rm -r "$dir/apt"

  libraries=$dir/root/usr/lib/$(g++ -print-multiarch)
  loader=$(find "$libraries" -maxdepth 1 -name 'ld-linux*' -print -quit)
  printf '#!/bin/sh\nexec "%s" --library-path "%s" "%s" "$@"\n' \
    "$loader" "$libraries" "$dir/root/usr/bin/$4" >"$dir/$4"
  chmod +x "$dir/$4"
}
