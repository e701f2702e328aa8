#!/bin/sh
# The TEE tells users apart itself, so every user may call it.
chmod 666 /dev/lull/totp
