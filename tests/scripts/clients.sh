#!/bin/sh
# Usage: clients.sh N
# Starts a client of each service of systems/chaos.toml, for round N. They note in /tmp/acked what
# they were told had succeeded, and stop by themselves or at their first failure.
cd /tmp/acked || exit
exec </dev/null 2>/dev/null

seq $(($1 * 4)) $(($1 * 4 + 1)) | sed 's/^/0 /' |
	ta-call 91c3d5a8-4e27-4b06-8f1d-7a52e0b9c364 >>entries &
{ lullctl key create "key-$1" >/dev/null && echo "key-$1" >>keys; } &
printf 'increment\nround-trip 100000\nincrement\n' | lullctl load --lines /host/tpm.pal >>counts &
ssh-keygen -Y sign -f /tmp/me.pub -n file </init >/dev/null &
lullctl ping echo -c 1000 >/dev/null &
lullctl wifi status >/dev/null &
