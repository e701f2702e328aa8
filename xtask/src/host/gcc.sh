#!/bin/sh
# Runs the unpacked gcc against the headers and libraries unpacked with it, never the host's.
root=${0%/usr/bin/*}
exec "$root/usr/bin/aarch64-linux-gnu-gcc-14" --sysroot="$root" "$@"
