#!/bin/sh
# OP-TEE's makefiles want the preprocessor under a name of its own.
exec aarch64-linux-gnu-gcc -E "$@"
