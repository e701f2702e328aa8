#!/bin/sh
# Usage: tpm2-tools.sh NAME    runs that integration test of tpm2-tools, whose source is in /host
mkdir -p /tmp/bin
ln -sf /usr/bin/python3 /tmp/bin/python
# Each test starts by clearing the TPM as the platform, which nobody in Linux is.
cat >/tmp/bin/tpm2 <<'END'
#!/bin/sh
[ "$*" != clear ] || set -- clear -c lockout
exec /usr/bin/tpm2 "$@"
END
# The real one needs Perl.
cat >/tmp/bin/shasum <<'END'
#!/bin/sh
bits=1
[ "$1" != -a ] || { bits=$2 && shift 2; }
exec "sha${bits}sum" "$@"
END
chmod +x /tmp/bin/tpm2 /tmp/bin/shasum

cd /host || exit
export PATH="/tmp/bin:/host/test/integration:$PATH" TPM2TOOLS_TEST_TCTI=device:/dev/tpmrm0
export srcdir=/host abs_srcdir=/host abs_builddir=/host
exec bash "test/integration/tests/$1.sh" </dev/null 2>&1
