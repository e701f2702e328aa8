#!/bin/sh
# Usage: check_hooks.sh NM CORE OBJECT...
# Fails unless the linked core uses all that the platform's objects define. The linker drops
# what nothing calls, which is the fate of a hook that OP-TEE has renamed or no longer calls.
set -eu
nm=$1
core=$2
: "${3:?no objects of the platform}"
shift 2

kept=$("$nm" --defined-only --just-symbols "$core")
offered=$("$nm" --defined-only --just-symbols --extern-only "$@")
status=0
for symbol in $offered; do
	if ! echo "$kept" | grep -qxF "$symbol"; then
		echo "error: this OP-TEE does not call plat-lull's $symbol" >&2
		status=1
	fi
done
exit "$status"
