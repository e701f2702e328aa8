# shellcheck shell=sh
[ ! -w /run/lull-keys.sock ] || export SSH_AUTH_SOCK="${SSH_AUTH_SOCK:-/run/lull-keys.sock}"
