#!/bin/sh
# Runs rustc so that a program does not depend on the folder that it is built in. Cargo hashes a
# package's path into its symbols, whose names decide their order, and panics name their files.
package=${CARGO_PKG_NAME-}-${CARGO_PKG_VERSION-}
case " $* " in
*" --target "*" metadata="* | *" metadata="*" --target "*) ;;
*) exec "$@" ;;
esac

# A fork may be linked beside the release that has its name and version.
case $CARGO_MANIFEST_DIR in
*/git/checkouts/*) package=$package-git ;;
esac
# lull-ring decides at run time whether the core has these.
case "$package $* " in
"ring-0.17.14 "*" --target aarch64-unknown-none "*) set -- "$@" -Ctarget-feature=+aes,+sha2 ;;
esac
for argument; do
	shift
	case $argument in
	metadata=*) argument=metadata=$package ;;
	esac
	set -- "$@" "$argument"
done
# The last prefix that matches counts. Cargo gives a workspace's members by relative paths.
exec "$@" \
	"--remap-path-prefix=$PWD/=" \
	"--remap-path-prefix=$CARGO_MANIFEST_DIR=$package" \
	${OUT_DIR:+"--remap-path-prefix=$OUT_DIR=$package/out"}
