#!/usr/bin/env bash
# Builds the test PMUs against a kernel's headers, as DIR/lab_pmu.ko.
# Usage: build-module.sh HEADERS DIR
set -euo pipefail

headers=$(realpath "$1") dir=$(realpath -m "$2")

# Kbuild writes its output beside the sources.
mkdir -p "$dir"
cp -p "$(dirname "$0")"/module/* "$dir"
# A module's BTF needs the kernel's vmlinux, which the headers lack.
make -s -C "$headers" M="$dir" KCFLAGS=-Werror CONFIG_DEBUG_INFO_BTF_MODULES= modules
